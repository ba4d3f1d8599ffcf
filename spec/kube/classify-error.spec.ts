import { strictEqual } from 'node:assert';
import { createSecureContext } from 'node:tls';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { ClusterError } from '../../lib/errors.ts';
import { isNetworkFault, isTransient, NetworkError } from '../../lib/kube/http/classify-error.ts';

describe('classifying an error', () => {
  const withCode = (code, error = new Error(code)) => Object.assign(error, { code });
  function thrownBy(action) {
    try {
      action();
    } catch (error) {
      return error;
    }
    throw new Error('Nothing was thrown.');
  }

  const transient = {
    'a reset connection': withCode('ECONNRESET'),
    'a failed DNS lookup': withCode('EAI_AGAIN'),
    'a refused connection to every address': withCode('ECONNREFUSED', new AggregateError([])),
    'a corrupt TLS record': withCode('ERR_SSL_DECRYPTION_FAILED_OR_BAD_RECORD_MAC'),
    'an HTTP/2 stream error': withCode('ERR_HTTP2_STREAM_ERROR'),
    'a malformed HTTP/1.1 response': withCode('HPE_INVALID_CONSTANT'),
    'a body that closes early': withCode('ERR_STREAM_PREMATURE_CLOSE'),
    'truncated gzip': thrownBy(() => gunzipSync(Buffer.from([0x1f, 0x8b]))),
    "davit's own timeout": new NetworkError('no connection within 15s'),
  };
  for (const [name, error] of Object.entries(transient)) {
    it(`retries ${name}`, () => expect([isNetworkFault(error), isTransient(error)]).to.eql([true, true]));
  }

  const misconfigured = {
    'an expired certificate': withCode('CERT_HAS_EXPIRED'),
    'a corrupt client certificate': thrownBy(() => createSecureContext({ cert: 'corrupt' })),
  };
  for (const [name, error] of Object.entries(misconfigured)) {
    it(`reports ${name} as a connection problem, without retrying`, () =>
      expect([isNetworkFault(error), isTransient(error)]).to.eql([true, false]));
  }

  const others = {
    'a TypeError': new TypeError('bug'),
    'a RangeError': new RangeError('bug'),
    'a ReferenceError': new ReferenceError('bug'),
    'a SyntaxError': new SyntaxError('bug'),
    'a plain Error': new Error('bug'),
    'a misuse of the HTTP/2 API': withCode('ERR_HTTP2_INVALID_HEADER_VALUE', new TypeError('bug')),
    'a failed assertion': thrownBy(() => strictEqual(1, 2)),
    'a missing ES module': withCode('ERR_MODULE_NOT_FOUND'),
    'a missing CommonJS module': withCode('MODULE_NOT_FOUND'),
    'a thrown undefined': undefined,
    'a ClusterError': new ClusterError('The lock is lost.'),
  };
  for (const [name, error] of Object.entries(others)) {
    it(`does not treat ${name} as a network fault`, () =>
      expect([isNetworkFault(error), isTransient(error)]).to.eql([false, false]));
  }
});
