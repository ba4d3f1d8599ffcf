import { expect } from 'chai';
import { folderWith } from '../support/files.ts';
import { fieldsOf, load, object, errorMessage } from './input.ts';

const ENCRYPTED = 'ENC[AES256_GCM,data:c2VhbGVk,iv:bm9uY2U=,tag:c2lnbg==,type:str]';
const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n';
const ADVICE =
  'is encrypted with SOPS. davit decrypts only a whole manifest or bindings file that has its SOPS metadata. ' +
  'Put the value in one of those.';

describe('values that SOPS encrypted', () => {
  for (const [place, text] of Object.entries({
    'stringData.a': `${SECRET}stringData:\n  a: ${ENCRYPTED}`,
    'data.raw': `${SECRET}data:\n  raw: ${ENCRYPTED}`,
    'data.encoded': `${SECRET}data:\n  encoded: ${btoa(`user:${ENCRYPTED}`)}`,
    'binaryData.a': `${object('a')}binaryData:\n  a: ${btoa(ENCRYPTED)}`,
    'spec.env[1]': `${object('a')}spec:\n  env: [a, "postgres://u:${ENCRYPTED}@db"]`,
    'this document': `${SECRET}sops: {version: 3.9.0}`,
  })) {
    it(`refuses a manifest, and names ${place}`, async () => {
      expect(await errorMessage(load({ 'a.yaml': text }))).to.equal(`a.yaml:1: ${place} ${ADVICE}`);
    });
  }

  const bindingsFile = (): string =>
    `@${folderWith({ 'v.yaml': `db:\n  password: ${ENCRYPTED}\n  user: shop` })}/v.yaml`;
  const render = (value: string, ...later: string[]): ReturnType<typeof load> =>
    load({ 't.yaml.hbs': `${object('t')}v: ${value}` }, { bindings: [bindingsFile(), ...later] });

  for (const value of [
    '{{db.password}}',
    '{{truncate db.password 9}}',
    '{{base64 (toJson db)}}',
    '{{not db.password}}',
  ]) {
    it(`refuses a binding that ${value} reads, and names its file`, async () => {
      expect(await errorMessage(render(value))).to.include(`v.yaml: db.password, which t.yaml.hbs reads, ${ADVICE}`);
    });
  }

  it('allows an encrypted binding that is unused or overridden', async () => {
    expect((await render('{{db.user}}')).manifests[0]?.body.v).to.equal('shop');
    expect((await render('{{db.password}}', 'db.password=plain')).manifests[0]?.body.v).to.equal('plain');
  });

  it('refuses an encrypted key=value pair, although it contains commas', async () => {
    expect(await errorMessage(render('1', `a=${ENCRYPTED}`))).to.equal(`--bindings, word 2: a value ${ADVICE}`);
  });

  it('refuses the content of an encrypted file, but allows its checksum', async () => {
    const files = { 'db.env': `A=${ENCRYPTED}` };
    for (const value of ['{{file "db.env"}}', '{{base64 (concat "a" (file "db.env"))}}']) {
      expect(await errorMessage(fieldsOf(`v: ${value}`, {}, files))).to.include(ADVICE);
    }
    expect((await fieldsOf('v: {{sha256 (file "db.env")}}', {}, files)).v).to.have.length(64);
  });

  it('allows text that only mentions the format', async () => {
    const data = { a: "grep 'ENC[AES256_GCM,' secrets.yaml", b: 'ENC[…]', sops: 'on' };
    expect(await fieldsOf('data: {{data}}', { data })).to.eql({ data });
  });
});
