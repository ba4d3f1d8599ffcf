import { davit, type Result } from '../../support/cli.ts';
import { folderWith } from '../../support/files.ts';
import * as make from '../../support/objects.ts';
import { eachOnNewStage, inputOf, type Stage } from '../../support/stage.ts';
import { example } from '../manual.ts';
import { expectToShow } from '../transcript.ts';

const page = 'docs/troubleshooting.md';
const SHORT_WAIT = '--global-timeout=1s';
const web = (...changes) => make.deployment('web', ...changes);
const webThatWill = (behaviour) => web(make.pods(make.behaving(behaviour)));

/** Deploys `first` successfully, and returns the result of deploying `second`. */
async function redeploy(stage: Stage, first, second, ...flags) {
  await stage.deployed(first);
  return stage.deploy(second, ...flags);
}

/** How to provoke each message of the page, by a fragment of that message. */
const CAUSES: Record<string, (stage: Stage) => Promise<Result>> = {
  'missing required argument': () => davit(['deploy', '-f', 'app', 'shop', 'production']),
  'no context called': ({ kubeconfig }) =>
    davit(['deploy', 'shop', 'prod', ...inputOf([web()])], { env: { KUBECONFIG: kubeconfig } }),
  'protected namespace': ({ kubeconfig }) =>
    davit(['deploy', 'default', 'sandbox', ...inputOf([web()])], { env: { KUBECONFIG: kubeconfig } }),
  'it is cluster-scoped': (stage) =>
    stage.deploy([make.object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'reader')]),
  'managed by the release': (stage) => redeploy(stage, [web()], [web()], '--release', 'other'),
  'shares no object': (stage) => redeploy(stage, [web()], [make.configMap('a')]),
  "can't be changed": (stage) => {
    const labels = { app: 'shop' };
    const renamed = web({ spec: { selector: { matchLabels: labels } } }, make.pods({ metadata: { labels } }));
    return redeploy(stage, [web()], [renamed]);
  },
  'the server has no': (stage) => stage.deploy([make.widget('example.com', 'a')]),
  'must be a string': (stage) => stage.deploy([web(make.pods(make.container({ env: [{ name: 'PORT', value: 80 }] })))]),
  'the ejson key': (stage) => {
    const kubernetes_secrets = { db: { _type: 'Opaque', data: { _pool: '5' } } };
    const file = JSON.stringify({ _public_key: 'ab'.repeat(32), kubernetes_secrets });
    return stage.davit('deploy', ['-f', folderWith({ 'secrets.ejson': file })]);
  },
  'Waiting for that run': async (stage) => {
    const holder = stage.deploy([webThatWill('never-ready')]);
    await holder.printed('Deployment/web created');
    const waiter = await stage.deploy([web()], '--lock-timeout=1s');
    holder.kill('SIGTERM');
    await holder;
    return waiter;
  },
  "can't pull": (stage) => stage.deploy([webThatWill('pull-error')], '--failure-grace=0s'),
  'readiness probe': (stage) => stage.deploy([webThatWill('never-ready')], '--global-timeout=2s'),
  'matches no pods': (stage) => stage.deploy([make.service('web')], SHORT_WAIT),
  'held by the finalizer': async (stage) => {
    const [staying, old] = [make.configMap('a'), make.configMap('old')];
    await stage.deployed([staying, old]);
    await stage.patch(old, { metadata: { finalizers: ['example.com/cleanup'] } });
    return stage.deploy([staying], SHORT_WAIT);
  },
  'retained:': (stage) => redeploy(stage, [make.configMap('a'), make.claim('data')], [make.configMap('a')]),
};

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  for (const [fragment, provoke] of Object.entries(CAUSES)) {
    const message = example(page, fragment);
    it(`shows the real message for "${fragment}"`, async () => expectToShow((await provoke(stage)).stderr, message()));
  }
});
