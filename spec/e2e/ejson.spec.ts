import { expect } from 'chai';
import nacl from 'tweetnacl';
import { folderWith } from '../support/files.ts';
import { configMap, labelled, secret } from '../support/objects.ts';
import { asYaml, eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('secrets.ejson', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const [owner, sender] = [1, 2].map((seed) => nacl.box.keyPair.fromSecretKey(Buffer.alloc(32, seed)));
  const [publicKey, privateKey] = [owner.publicKey, owner.secretKey].map((key) => Buffer.from(key).toString('hex'));
  const nonce = Buffer.alloc(24, 3);
  const parts = [sender.publicKey, nonce, nacl.box(Buffer.from('hunter22'), nonce, owner.publicKey, sender.secretKey)];
  const box = `EJ[1:${parts.map((part) => Buffer.from(part).toString('base64')).join(':')}]`;

  const run = (command, { password = box, env = {} } = {}) => {
    const kubernetes_secrets = { db: { _type: 'Opaque', data: { password, _pool: '5' } } };
    const folder = folderWith({
      'secrets.ejson': JSON.stringify({ _public_key: publicKey, kubernetes_secrets }),
      'a.json': JSON.stringify(configMap('a')),
    });
    return stage.davit(command, ['-f', folder], env);
  };

  it('is decrypted with the key in the Secret ejson-keys', async () => {
    await stage.create(secret('ejson-keys', { [publicKey]: `${privateKey}\n` }));
    exited(0, await run('deploy'));
    expect((await stage.get(secret('db', {}))).data).to.eql({ password: btoa('hunter22'), pool: btoa('5') });
  });

  it('needs its key for a deploy, but not for a plan or a prune', async () => {
    exited(0, await run('deploy', { env: { EJSON_KEYDIR: folderWith({ [publicKey]: privateKey }) } }));
    expect(exited(1, await run('deploy'))).to.include(`the ejson key ${publicKey} is neither`);
    const plan = await run('plan');
    exited(0, plan);
    expect(plan.stdout).to.include("! Can't check Secret/db").and.not.include('prune');
    exited(0, await run('prune'));
    expect(await stage.exists(secret('db', {}))).to.equal(true);
  });

  describe('in filtered deploys', () => {
    const env = { EJSON_KEYDIR: folderWith({ [publicKey]: privateKey }) };
    const filtered = (tier, kubernetes_secrets, ...flags) => {
      const folder = folderWith({
        'secrets.ejson': JSON.stringify({ _public_key: publicKey, kubernetes_secrets }),
        'app.yaml': asYaml(['web', 'jobs'].map((name) => configMap(name, labelled({ tier: name })))),
      });
      return stage.davit('deploy', ['-f', folder, '--selector', `tier=${tier}`, '--selector-as-filter', ...flags], env);
    };
    const db = { db: { _type: 'Opaque', data: { password: box } } };

    for (const [sharers, flags] of [
      ['one release', ['--release', 'shop']],
      ['two releases', []],
    ] as const) {
      it(`is shared by two filtered deploys of ${sharers as string}, and gets the labels of neither selector`, async () => {
        exited(0, await filtered('web', db, ...flags));
        const { actions } = reportOf(0, await filtered('jobs', db, ...flags, ...JSON_OUTPUT));
        expect(actions).to.eql({ 'ConfigMap/jobs': 'create', 'Secret/db': 'none' });
        expect((await stage.get(secret('db', {}))).metadata.labels).to.have.keys('name', 'davit.dev/release');
      });
    }

    it("is pruned by the filter's own release, and does not count as a match for the filter", async () => {
      exited(0, await filtered('web', db));
      expect(exited(1, await filtered('typo', db))).to.include('No object of the input is left');
      expect(reportOf(0, await filtered('web', {}, ...JSON_OUTPUT)).fates).to.eql({ 'Secret/db': 'pruned' });
    });
  });

  it('is refused if a value is in plain text, or the key is wrong', async () => {
    expect(exited(1, await run('deploy', { password: 'hunter22' })))
      .to.include('data.password is not encrypted')
      .and.not.include('hunter22');
    const env = { EJSON_KEYDIR: folderWith({ [publicKey]: 'ab'.repeat(32) }) };
    expect(exited(1, await run('deploy', { env }))).to.include("data.password can't be decrypted");
  });
});
