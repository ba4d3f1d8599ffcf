import { expect } from 'chai';
import * as fc from 'fast-check';
import type { KubeObject } from '../../lib/resource/object.ts';
import { Redactor } from '../../lib/redaction/redactor.ts';

function redactorFor(secrets) {
  const { addSecrets, redact } = new Redactor();
  addSecrets(secrets);
  return redact;
}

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
    ['in HTML', 'Aa1&Bb2<Cc3', 'Aa1&amp;Bb2&lt;Cc3'],
    ['in JSON with escaped slashes', 'wJalr/K7MDENG', String.raw`wJalr\/K7MDENG`],
    ["in Helm's schema errors", 'it\'s\t"so"', String.raw`it\'s\t"so"`],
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

  it('hides the whole of a value that contains another', () => {
    expect(redactorFor([secret('pass'), secret('db://u:pass@host')])('db://u:pass@host')).to.equal('[redacted]');
  });

  it('fully hides two overlapping values, whichever was added first', () => {
    for (const values of [
      ['abcd-1234', '1234-wxyz'],
      ['1234-wxyz', 'abcd-1234'],
    ]) {
      const { addSecrets, redact } = new Redactor();
      for (const value of values) {
        addSecrets([secret(value)]);
        redact('some text in between');
      }
      expect(redact('<abcd-1234-wxyz>')).to.equal('<[redacted]>');
    }
  });

  it('hides every character of every match, and changes nothing else', async () => {
    const word = (minLength, maxLength) => fc.string({ unit: fc.constantFrom('a', 'b'), minLength, maxLength });
    const property = fc.property(fc.array(word(4, 7), { maxLength: 4 }), word(0, 40), (values, text) => {
      const redactor = new Redactor();
      for (const value of values) redactor.addText(value);
      const isCovered = (index) =>
        values.some((value) =>
          value.split('').some((_, back) => back <= index && text.startsWith(value, index - back)),
        );
      const uncovered = text.split('').filter((_, index) => !isCovered(index));
      expect(redactor.redact(text).replaceAll('[redacted]', '')).to.equal(uncovered.join(''));
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  const login = btoa('robot:w0rd with, spaces');
  it('hides a password in the base64 of a longer text, wherever it starts', () => {
    for (const user of ['a', 'ab', 'abc']) {
      const header = Buffer.from(`${user}:Sup3rS3cretPassw0rd`).toString('base64');
      expect(redactorFor([secret('Sup3rS3cretPassw0rd')])(header)).to.match(/^\w{0,8}\[redacted\][\w=]{0,4}$/);
    }
  });

  for (const [format, file, password] of [
    ['a setting with a comment', 'password = correct horse battery # prod', 'correct horse battery'],
    ['a Redis ACL', 'user app on >opensesame ~* +@all', 'opensesame'],
    ['a Go connection string', 'app:tr@ub&dour@tcp(db:3306)/shop', 'tr@ub&dour'],
    ['an Oracle connection string', 'scott/tigertiger@db:1521/orcl', 'tigertiger'],
    ['a libpq connection string', 'host=db password=Yt@4;k,Pw sslmode=require', 'Yt@4;k,Pw'],
    ['a .pgpass line', 'db:5432:shop:app:Zq@7,w&Lm', 'Zq@7,w&Lm'],
    ['a list of words', 'applesauce bananabread cherrypie', 'cherrypie'],
    ["a URL's path", 'https://hooks.example.com/T1/Xy7Kq9Lm2Np4Rs6Tu8Vw', 'Xy7Kq9Lm2Np4Rs6Tu8Vw'],
    ['XML with numbered entities', '<password>fo&#38;obar&#x21;x</password>', 'fo&obar!x'],
    ['Java properties with escapes', String.raw`db.password=ab\:cd\=ef9`, 'ab:cd=ef9'],
    ['nested JSON', '{"db":{"password":"a@b:c d;e","port":5432}}', 'a@b:c d;e'],
    ['JSON with escapes', String.raw`{"password": "qu\"ote\u00e9s"}`, 'qu"oteés'],
    ['a JSON list', '["first-token","second token"]', 'second token'],
    ['a JSON number', '{"pin": 4821}', '4821'],
    ['JSON inside a JSON string', JSON.stringify({ inner: JSON.stringify({ password: 'a@b "c"' }) }), 'a@b "c"'],
    ["a registry's login", `{"auths":{"registry.example.com":{"auth":"${login}"}}}`, 'w0rd with, spaces'],
    ['YAML with a comment', 'db:\n  password: a@b:c/d # rotate in May\n', 'a@b:c/d'],
    ['YAML in quotes', "password: 'it''s mine'\n", "it's mine"],
    ['a YAML list', 'tokens:\n  - plainword\n  - otherword\n', 'otherword'],
    ['a YAML flow map', 'db: {user: app, password: a@bcdef}', 'a@bcdef'],
    ['an XML element', '<server><id>x</id><password>a&amp;b cdef</password></server>', 'a&b cdef'],
    ['XML character data', '<password><![CDATA[a<b>cdef]]></password>', 'a<b>cdef'],
    ['an XML attribute', '<user name="app" password="a@b&lt;c d"/>', 'a@b<c d'],
    ['key and value lines', 'port 6379\nrequirepass plainword\n', 'plainword'],
    ['a .netrc', 'machine example.com login app password plainword', 'plainword'],
    ['a .pgpass', 'db:5432:shop:app:plainword', 'plainword'],
    ['a list with commas', 'firstword,secondword,thirdword', 'secondword'],
    ['a list with spaces', 'k3y-first k3y-second', 'k3y-second'],
    ['TOML', '[db]\npassword = "a@b c" # note\nhosts = ["x"]\n', 'a@b c'],
    ['a connection string', 'Server=db;User Id=app;Password=a@b:c d;Timeout=5', 'a@b:c d'],
    ['a URL with an @ in its password', 'postgres://app:a@b!cdef@db/shop', 'a@b!cdef'],
  ]) {
    it(`hides a password inside ${format}`, () => {
      expect(redactorFor([secret(file)])(`the password (${password}) failed`)).to.equal(
        'the password ([redacted]) failed',
      );
    });
  }

  it('does not hide very short values, or the data of other kinds', () => {
    const others = [
      { ...secret('visible'), kind: 'ConfigMap' },
      { ...secret('visible'), apiVersion: 'x.io/v1' },
    ];
    expect(redactorFor([secret('on', ''), ...others])('only visible')).to.equal('only visible');
  });
});
