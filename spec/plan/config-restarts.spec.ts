import { expect } from 'chai';
import { InputError } from '../../lib/errors.ts';
import { configWritesIn, refuseDroppedKeys, withRestartsFor } from '../../lib/plan/apply/config-restarts.ts';
import { annotated, container, deployment, object, pods } from '../support/objects.ts';
import { deployed, edited, planFor } from '../support/world.ts';

const NOW = '2030-01-01T00:00:00.000Z';
const STAMP = 'davit.dev/config-changed-at';

const config = (data) => object('v1', 'ConfigMap', 'config', { data });
const readsAll = pods(container({ envFrom: [{ configMapRef: { name: 'config' } }] }));
const readsKey = (key, optional = false) =>
  pods(container({ env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'config', key, optional } } }] }));
const mounts = (mount = {}) =>
  pods({
    spec: {
      ...container({ volumeMounts: [{ name: 'v', mountPath: '/v', ...mount }] }).spec,
      volumes: [{ name: 'v', configMap: { name: 'config' } }],
    },
  });
const restartOnConfig = (value) => annotated({ 'davit.dev/restart-on-config': value });
const stampOf = ({ body }) => body.spec.template.metadata.annotations?.[STAMP];

/** Plans a deploy that changes the ConfigMap from `{ a: '1', b: '1' }` to `data`. */
function changeTo(data, workload, live = deployed(workload)) {
  const { steps } = planFor({ input: [config(data), workload], members: [deployed(config({ a: '1', b: '1' })), live] });
  const changes = configWritesIn(steps, []).map((write) => ({
    ...write,
    before: write.step.live,
    after: write.step.body,
  }));
  return { steps, changes };
}

function stepsAfterChangingA(workload, live?) {
  const { steps, changes } = changeTo({ a: '2', b: '1' }, workload, live);
  return withRestartsFor(changes, steps, Date.parse(NOW));
}

describe('a changed ConfigMap value', () => {
  for (const [what, parts, restarts] of [
    ['reads every key', [readsAll], true],
    ['reads that key', [readsKey('a')], true],
    ['reads another key', [readsKey('b')], false],
    ['does not read it', [], false],
    ['mounts it as a volume', [mounts()], false],
    ['mounts it with subPath', [mounts({ subPath: 'a' })], true],
    ['mounts it and opts in', [mounts(), restartOnConfig('true')], true],
    ['reads it but opts out', [readsAll, restartOnConfig('false')], false],
  ] as const) {
    it(`${restarts ? 'restarts' : 'does not restart'} a workload that ${what}`, () => {
      const [, step] = stepsAfterChangingA(deployment('web', ...parts));
      expect([step.action, stampOf(step)]).to.eql(restarts ? ['update', NOW] : ['none', undefined]);
    });
  }

  const web = deployment('web', readsAll);
  const stampedAt = (time) => edited(deployed(web), 'x', pods(annotated({ [STAMP]: time })));

  it('restarts a workload whose timestamp is in the future', () => {
    expect(stampOf(stepsAfterChangingA(web, stampedAt('2040-01-01T00:00:00.000Z'))[1])).to.equal(
      '2040-01-01T00:00:00.001Z',
    );
  });

  for (const [what, live, action] of [
    ['finishes the restart if the last run was killed before it', deployed(web), 'update'],
    ['does not restart the workload twice', stampedAt(NOW), 'none'],
    ['treats an invalid timestamp as out of date', stampedAt('yesterday'), 'update'],
  ] as const) {
    it(what, () => {
      const [{ body }] = stepsAfterChangingA(web);
      const { steps } = planFor({ input: [web], members: [body, live], prune: false });
      expect(steps[0].action).to.equal(action);
    });
  }

  it('is an error if the workload would restart before it is written', () => {
    expect(() => stepsAfterChangingA(deployment('web', readsAll, annotated({ 'davit.dev/phase': '1' })))).to.throw(
      InputError,
    );
  });
});

describe('a dropped ConfigMap key', () => {
  for (const [what, reads, isError] of [
    ['requires it', readsKey('a'), true],
    ['reads it optionally', readsKey('a', true), false],
    ['requires another key', readsKey('b'), false],
    ['reads every key', readsAll, false],
  ] as const) {
    it(`is ${isError ? 'an error' : 'allowed'} if a workload ${what}`, () => {
      const { changes } = changeTo({ b: '1' }, deployment('web', reads));
      const checking = expect(() => refuseDroppedKeys(changes));
      (isError ? checking : checking.not).to.throw(InputError);
    });
  }
});
