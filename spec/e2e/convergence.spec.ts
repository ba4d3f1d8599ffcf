// Random edits of the example app's manifests, with hand edits, undos and lost managedFields in between. After each
// deploy, the objects must be what a fresh install of the same version gives.
// For a longer search: DAVIT_CONVERGENCE_ROUNDS=50 DAVIT_CONVERGENCE_SEED=1000 npx mocha spec/e2e/convergence.spec.ts
import { expect } from 'chai';
import { deploy, plan, render, status } from '../../lib/index.ts';
import { withValueAt } from '../../lib/resource/object.ts';
import { dice } from '../support/dice.ts';
import { eachOnNewStage, inputOf, newStage, type Stage } from '../support/stage.ts';

const FIRST_SEED = Number(process.env.DAVIT_CONVERGENCE_SEED || 1);
const ROUNDS = Number(process.env.DAVIT_CONVERGENCE_ROUNDS || 2);
const STEPS = 8;

const variable = (name, value = '1') => ({ name, value });
const fromSecret = { name: 'A', valueFrom: { secretKeyRef: { name: 'shop-secrets', key: 'DATABASE_URL' } } };
const sidecar = (more = {}) => ({ name: 'proxy', image: 'proxy:1', ...more });
const port = (number, more = {}) => ({ name: `p${number}`, port: number, ...more });

/** The values that each field can take. `undefined` omits the field. */
const CONTAINER = {
  image: ['shop:1', 'shop:2'],
  args: [undefined, ['--a'], ['--b', '--a'], null],
  env: [
    undefined,
    [variable('A')],
    [variable('B'), variable('A', '2')],
    [variable('A'), variable('B')],
    [fromSecret],
    [variable('A'), variable('B'), variable('A', '3')],
  ],
  ports: [
    undefined,
    [{ containerPort: 53 }, { containerPort: 53, protocol: 'UDP' }],
    [
      { containerPort: 80, name: 'a' },
      { containerPort: 80, name: 'b' },
    ],
    [{ containerPort: 80 }],
  ],
  readinessProbe: [
    undefined,
    { tcpSocket: { port: 80 } },
    { httpGet: { port: 80 }, periodSeconds: 3 },
    { exec: { command: ['true'] } },
  ],
  resources: [
    undefined,
    {},
    { limits: { memory: '1Gi' } },
    { requests: { cpu: 0.5 }, limits: { cpu: null, memory: '1Gi' } },
  ],
  securityContext: [undefined, { runAsNonRoot: true }, { capabilities: { drop: ['ALL'] } }],
};
const POD = {
  volumes: [
    undefined,
    [{ name: 'v' }],
    [{ name: 'v', configMap: { name: 'shop-config' } }],
    [
      { name: 'w', emptyDir: {} },
      { name: 'v', secret: { secretName: 's' } },
    ],
  ],
  nodeSelector: [undefined, { a: '1' }, { a: '2', b: '1' }],
  tolerations: [undefined, [{ key: 'a', operator: 'Exists' }], [{ key: 'b', operator: 'Exists' }]],
  initContainers: [undefined, [sidecar({ name: 'x' })], [sidecar({ name: 'y' }), sidecar({ name: 'x', args: ['1'] })]],
};
const ELSEWHERE = [
  ['Deployment', 'spec.strategy', [undefined, { type: 'Recreate' }, { rollingUpdate: { maxSurge: 2 } }]],
  ['Deployment', 'spec.minReadySeconds', [undefined, 1, 2]],
  [
    'Service',
    'spec.ports',
    [[port(80)], [port(81), port(80, { targetPort: 8080 })], [port(80), port(81, { appProtocol: 'http' })]],
  ],
  ['Service', 'spec.selector', [{ app: 'web' }, { app: 'web', track: 'stable' }]],
  ['ConfigMap', 'data.EXTRA', [undefined, '1', '2']],
  ['ConfigMap', 'metadata.labels', [undefined, { a: '1' }, { b: '1' }]],
] as const;

function editPodTemplate({ spec: { template } }, { pick, chance }) {
  const web = template.spec.containers.find(({ name }) => name === 'web');
  const [holder, fields] = chance(0.7) ? [web, CONTAINER] : [template.spec, POD];
  const [field, values] = pick(Object.entries(fields));
  holder[field] = structuredClone(pick(values));
  if (chance(0.2)) template.spec.containers = pick([[web], [web, sidecar()], [sidecar({ args: ['1'] }), web]]);
  return `${field}=${JSON.stringify(holder[field])}`;
}

function essenceOf({ spec, data, metadata: { labels } }) {
  const stamp = ['spec', 'template', 'metadata', 'annotations'];
  return [['spec', 'clusterIP'], ['spec', 'clusterIPs'], stamp].reduce(
    (rest, path) => withValueAt(rest, path, undefined),
    { spec, data, labels },
  );
}

const placeOf = ({ namespace, kubeconfig }: Stage) => ({ namespace, kubeconfig, context: 'sandbox' });
const inputFor = (stage: Stage, objects) => ({
  ...placeOf(stage),
  filenames: [inputOf(objects)[1]],
  verifyResult: false,
});

async function play(stage: Stage, seed: number, story: string[]) {
  const random = dice(seed);
  const { pick, chance } = random;
  const { objects: rendered } = await render({
    filenames: ['templates/web.yaml.hbs', 'templates/config.yaml.hbs'],
    bindings: [{ web_replicas: 0 }],
  });
  const app = Object.fromEntries(rendered.map((each) => [each.kind, structuredClone(each)]));
  const overwrite = async (manifest, change, manager) => {
    for (let answer; answer?.status !== 200 && answer?.status !== 422;) {
      const live = await stage.get(manifest);
      answer = await stage.sandbox.request('PUT', `${stage.pathOf(manifest)}?fieldManager=${manager}`, change(live));
    }
  };
  const meddlings = {
    'hand edit': () =>
      overwrite(app.Deployment, (live) => (story.push(`  ${editPodTemplate(live, random)}`), live), 'kubectl-edit'),
    'hand edit of a value': () =>
      overwrite(
        app.ConfigMap,
        (live) => (live.data.EXTRA ? withValueAt(live, ['data', 'EXTRA'], 'hot') : live),
        'kubectl-edit',
      ),
    undo: () => stage.kubectl('rollout undo deployment/web').catch(() => {}),
    'lost managedFields': async () => {
      for (const each of Object.values(app)) await stage.patch(each, { metadata: { managedFields: [{}] } });
    },
  };

  for (let step = 0; step < STEPS; step++) {
    while (chance(0.7)) story.push(`template: ${editPodTemplate(app.Deployment, random)}`);
    while (chance(0.5)) {
      const [kind, path, values] = pick(ELSEWHERE);
      const value = pick<unknown>(values);
      app[kind] = withValueAt(app[kind], path.split('.'), value);
      story.push(`template: ${kind} ${path}=${JSON.stringify(value)}`);
    }
    const [objects, fresh] = [JSON.parse(JSON.stringify(Object.values(app))), await newStage()];
    story.push('deploy');
    for (const place of [stage, fresh]) {
      const outcome = await deploy(inputFor(place, objects));
      expect(outcome.status, JSON.stringify(outcome.objects)).to.equal('succeeded');
    }
    for (const each of objects) expect(essenceOf(await stage.get(each))).to.eql(essenceOf(await fresh.get(each)));
    expect((await plan(inputFor(stage, objects))).steps.filter(({ action }) => action !== 'none')).to.eql([]);
    expect((await status(placeOf(stage))).members.flatMap(({ drift }) => drift ?? [])).to.eql([]);
    while (chance(0.6)) {
      const [name, meddle] = pick(Object.entries(meddlings));
      story.push(name);
      await meddle();
    }
  }
}

describe('a random history of edits to templates and to live objects', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  for (let seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
    it(`ends with the same objects as a fresh install (seed ${seed})`, async () => {
      const story: string[] = [];
      await play(stage, seed, story).catch((error) => {
        error.message += `\nTo repeat it, set DAVIT_CONVERGENCE_SEED=${seed} DAVIT_CONVERGENCE_ROUNDS=1. The steps:\n${story.join('\n')}`;
        throw error;
      });
    });
  }
});
