import { ClusterError, messageOf } from '../../errors.ts';
import { ApiError, hasStatus } from '../api-error.ts';
import type { Endpoint } from '../config/endpoint.ts';

/** A network fault that davit detects itself, such as a timeout or a truncated response. */
export class NetworkError extends Error {
  override readonly name = 'NetworkError';
}

/** JavaScript and Node throw these when code is wrong, never because of the network. */
const PROGRAMMING_ERRORS = [TypeError, RangeError, ReferenceError, SyntaxError, EvalError, URIError];

/**
 * Those of Node's own `ERR_` codes that come from a connection. The others, such as ERR_ASSERTION, are bugs. Codes
 * without that prefix come from the system (ECONNRESET), OpenSSL (CERT_HAS_EXPIRED), zlib or the HTTP parser.
 */
const NODE_NETWORK_CODES = /^ERR_(HTTP2?|TLS|SSL|OSSL|CRYPTO|SOCKET|STREAM)_/;

/** Advice for errors that mean a wrong configuration, by error code. Retrying can't fix these. */
const CONFIGURATION_ADVICE: readonly (readonly [RegExp, string])[] = [
  [
    /^ERR_TLS_CERT_ALTNAME_INVALID$/,
    "The certificate is for another name. Check the kubeconfig's server, or set tls-server-name.",
  ],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/, "Check this machine's clock, or have the certificate renewed."],
  [
    /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY)|^CERT_|^INVALID_CA$/,
    "The certificate is signed by an unknown authority. Check the kubeconfig's certificate-authority.",
  ],
  [
    /ALERT_.*(CERTIFICATE|UNKNOWN_CA)/,
    "The server requires a client certificate that the context's user doesn't have.",
  ],
  [/^ERR_OSSL_/, "The context's client certificate or key is corrupt, or they don't belong together."],
  [/^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/, "That port doesn't use TLS. Check the port in the URL."],
];

/** Checks whether an error comes from the network, TLS, HTTP, zlib or a proxy, rather than from a bug in davit. */
export function isNetworkFault(error: unknown): boolean {
  if (error instanceof NetworkError) return true;
  if (!(error instanceof Error) || PROGRAMMING_ERRORS.some((type) => error instanceof type)) return false;
  const code = codeOf(error);
  if (code.startsWith('ERR_')) return NODE_NETWORK_CODES.test(code);
  // Some of OpenSSL's errors have no code, and only name the part of OpenSSL that they come from.
  if (code === '') return 'library' in error;
  return code !== 'MODULE_NOT_FOUND';
}

/** Checks whether the same request may succeed later. */
export function isTransient(error: unknown): boolean {
  // A 500 is usually the user's mistake: the server responds with it to an unknown field.
  if (hasStatus(error, 500)) return error.reason === 'ServerTimeout' || isStorageError(error);
  if (error instanceof ApiError) return [408, 429, 502, 503, 504].includes(error.status);
  return isNetworkFault(error) && adviceFor(error) === undefined;
}

/** Checks whether a server that has just started, and has yet to load its tokens, roles and CRDs, would respond so. */
export function mayBeWarmingUp(error: unknown): boolean {
  if (hasStatus(error, 403)) return /cannot \w+ (resource|path)|not yet ready/.test(error.message);
  return hasStatus(error, 401) || (hasStatus(error, 404) && !error.objectName);
}

/** Explains a network fault to the user. A URL's `host` and `origin` omit its username and password. */
export function unreachableError(
  { server, proxy }: Endpoint,
  error: unknown,
  redact: (text: string) => string,
): ClusterError {
  const route = proxy ? `${server.origin} through the proxy at ${proxy.host}` : server.origin;
  // A host name with several addresses fails with one error for each.
  const first: unknown = error instanceof AggregateError ? error.errors[0] : error;
  // OpenSSL's `message` is mostly file names and numbers, and its `reason` is readable.
  const cause = redact((first as { reason?: string }).reason ?? messageOf(first)).replace(/\.?\s*$/, '.');
  const problem = `Can't reach the cluster at ${route}: ${cause}`;
  const advice = adviceFor(first);
  return new ClusterError(advice ? `${problem} ${advice}` : problem);
}

function isStorageError({ message }: ApiError): boolean {
  return /^(Internal error occurred: )?(etcdserver:|rpc error: code = Unavailable)/.test(message);
}

function adviceFor(error: unknown): string | undefined {
  return CONFIGURATION_ADVICE.find(([codes]) => codes.test(codeOf(error)))?.[1];
}

function codeOf(error: unknown): string {
  const { code } = error as { code?: unknown };
  return typeof code === 'string' ? code : '';
}
