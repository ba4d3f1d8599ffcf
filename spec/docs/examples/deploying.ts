import { expect } from 'chai';
import nacl from 'tweetnacl';
import { annotated, configMap, deployment, secret, widget, widgetCrd } from '../../support/objects.ts';
import { asYaml, eachOnNewStage, exited, type Stage } from '../../support/stage.ts';
import { example } from '../manual.ts';
import { onStage, projectWith } from '../project.ts';

describe("the manual's deploys", () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  const firstCommands = example('README.md', 'davit deploy shop');
  it("plan, deploy and show the status, with the README's commands", async () => {
    const files = { 'config/deploy/app.yaml': asYaml([deployment('web')]) };
    const { stdout, stderr } = await projectWith(files, stage).run(firstCommands());
    expect(stdout).to.include('1 to create').and.include('1 ready');
    expect(stderr).to.include('Deployment/web ready');
  });

  const program = example('docs/reference/library.md', "from 'davit'");
  it('work through the library, on the app that init writes', async () => {
    const project = projectWith({ 'deploy.js': onStage(program(), stage) }, stage);
    expect((await project.run('davit init && node deploy.js')).stdout).to.include('web ready');
    expect((await stage.get(deployment('web'))).spec.replicas).to.equal(2);
    // The app's CRD is cluster-scoped, so remove it before other specs use the cluster.
    await project.run('davit prune shop staging --all --cluster-wide');
  });

  const move = example('docs/moving-from-krane.md', 'davit convert');
  it("deploy krane's templates after converting them, together with secrets.ejson", async () => {
    const { publicKey, secretKey } = nacl.box.keyPair();
    const [name, key] = [publicKey, secretKey].map((bytes) => Buffer.from(bytes).toString('hex'));
    const secrets = { _public_key: name, kubernetes_secrets: { db: { _type: 'Opaque', data: { _pool: '5' } } } };
    const files = {
      'config/deploy/settings.yaml.erb': asYaml([configMap('<%= :settings %>')]),
      'config/deploy/secrets.ejson': JSON.stringify(secrets),
      [`keys/${name}`]: key,
    };
    await projectWith(files, stage).run(move(), { SHA: '0123abc', EJSON_KEYDIR: 'keys' });
    expect(await stage.survivors([configMap('settings'), secret('db', {})])).to.have.length(2);
  });

  const conditions = example('docs/reference/verdicts.md', 'success_conditions');
  it('are judged by rollout conditions', async () => {
    const crd = widgetCrd(
      stage.group,
      { hasStatus: true },
      annotated({ 'davit.dev/rollout-conditions': conditions() }),
    );
    const deployReporting = async (generation, status) => {
      const run = stage.deploy([crd, widget(stage.group, 'a', { generation })], '--cluster-wide');
      await run.printed('Widget/a ');
      await stage.patch(widget(stage.group, 'a'), { status: { ...status, observedGeneration: generation } }, '/status');
      return run;
    };
    expect(exited(0, await deployReporting(1, { phase: 'Up' }))).to.include('Widget/a ready');
    expect(exited(1, await deployReporting(2, { phase: 'Broken', why: 'no disk' }))).to.include('failed: no disk');
  });
});
