import { expect } from 'chai';
import type { KubeObject } from '../../lib/resource/object.ts';
import { redactorFor } from '../../lib/resource/redaction.ts';

function secret(...values: string[]): KubeObject {
  const data = Object.fromEntries(values.map((value, index) => [`k${index}`, Buffer.from(value).toString('base64')]));
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' }, data };
}

describe('redaction', () => {
  it('hides a value as text, as base64 and inside JSON', () => {
    expect(redactorFor([secret('a"b$&c')])('a"b$&c YSJiJCZj "a\\"b$&c"')).to.equal(
      '[redacted] [redacted] "[redacted]"',
    );
  });

  it('hides a value without its final newline', () => {
    expect(redactorFor([secret('hunter2\n')])('got hunter2.')).to.equal('got [redacted].');
  });

  it('hides each long line of a value, as logs show them', () => {
    expect(redactorFor([secret('{\n  first-line\r\nsecond-line\n}')])('{ second-line first-line }')).to.equal(
      '{ [redacted] [redacted] }',
    );
  });

  it('hides the password of a URL, and the settings of a file, on their own', () => {
    const redact = redactorFor([secret('db://shop:hunter22@host', '{"key": "in-json"}', 'A=1\nTOKEN=in-env')]);
    expect(redact('shop hunter22 in-json in-env')).to.equal('shop [redacted] [redacted] [redacted]');
  });

  for (const [how, value, printed] of [
    ['with a colour code inside it', 'hunter2hunter2', 'hunter2\u001b[0mhunter2'],
    ['escaped in full', 'p@ss w/rd!', 'p%40ss%20w%2Frd%21'],
    ['escaped for a path', 'p@ss w/rd!', 'p%40ss%20w/rd%21'],
    ['escaped for a query', 'p@ss w/rd*', 'p%40ss+w%2Frd%2A'],
    ['escaped for a form', 'p@ss w/rd*~', 'p%40ss+w%2Frd*%7E'],
    ["that is a URL's password, unescaped", 'postgres://u:s3cr3t%2Fpw@db/x', 's3cr3t/pw'],
    ['that is a setting with punctuation', 'A=1\nexport PW="ab:cd;ef&gh12"', 'ab:cd;ef&gh12'],
  ]) {
    it(`hides a value ${how}`, () => expect(redactorFor([secret(value)])(`<${printed}>`)).to.equal('<[redacted]>'));
  }

  it('hides all of a value that holds another', () => {
    expect(redactorFor([secret('pass'), secret('db://u:pass@host')])('db://u:pass@host')).to.equal('[redacted]');
  });

  it('leaves very short values, and the data of other kinds', () => {
    const others = [
      { ...secret('visible'), kind: 'ConfigMap' },
      { ...secret('visible'), apiVersion: 'x.io/v1' },
    ];
    expect(redactorFor([secret('on', ''), ...others])('only visible')).to.equal('only visible');
  });
});
