import { expect } from 'chai';
import { InputError } from '../../lib/errors.ts';
import { finishedJobsAfter } from '../../lib/plan/apply/job-runs.ts';
import * as make from '../support/objects.ts';
import { controlledBy, deployed, edited, planFor } from '../support/world.ts';

const { annotated, claim, configMap, container, job, labelled, method, namespace, object, pods, taskPod } = make;
const changed = { data: { key: 'new' } };
const force = method('replace-force');
const existing = (template) => ({ members: [deployed(template)] });
const actionFor = (template, options) => {
  const [{ action, write }] = planFor({ input: [template], ...options }).steps;
  return [action, write];
};

describe('the action for an object', () => {
  const live = deployed(configMap('a'));
  const ignored = annotated({ 'davit.dev/ignore-changes': 'true' });
  const helm = annotated({ 'meta.helm.sh/release-name': 'shop' });
  const kept = annotated({ 'davit.dev/keep': 'true' });
  const terminating = edited(live, 'x', { metadata: { deletionTimestamp: 'now' } });
  const secret = (key) => object('v1', 'Secret', 'a', { data: { key } });
  const otherRelease = configMap(
    'a',
    labelled({ 'davit.dev/release': 'other' }),
    annotated({ 'davit.dev/member': live.metadata.annotations['davit.dev/member'].replace('default', 'other') }),
  );

  for (const [what, template, options, expected] of [
    ['is new', configMap('a'), {}, ['create', 'apply']],
    ['is unchanged', configMap('a'), { members: [live] }, ['none', 'none']],
    ['has changed', configMap('a', changed), { members: [live] }, ['update', 'apply']],
    ['has drifted', configMap('a'), { members: [edited(live, 'someone', changed)] }, ['update', 'apply']],
    ['is terminating', configMap('a'), { members: [terminating] }, ['create', 'recreate']],
    ['is a Secret with a new value', secret('Yg=='), existing(secret('YQ==')), ['update', 'apply']],
    ['has changed, with replace', configMap('a', method('replace')), { members: [live] }, ['update', 'put']],
    ['has changed, with replace-force', configMap('a', force), { members: [live] }, ['recreate', 'recreate']],
    ['is unchanged, with replace-force', configMap('a', force), existing(configMap('a', force)), ['none', 'none']],
    ['ignores its changes', configMap('a', ignored, changed), existing(configMap('a', ignored)), ['none', 'none']],
    ['starts to ignore changes', configMap('a', ignored, changed), { members: [live] }, ['update', 'metadata']],
    ['is unowned', configMap('a'), { strangers: [configMap('a')] }, ['adopt', 'apply']],
    ["is Helm's, with --adopt", configMap('a'), { strangers: [configMap('a', helm)], adopt: true }, ['adopt', 'apply']],
    [
      'is unowned, with replace-force',
      configMap('a', force),
      { strangers: [configMap('a')] },
      ['adopt', 'apply-or-recreate'],
    ],
    ['is an unowned PVC, with replace-force', claim('a', force), { strangers: [claim('a')] }, ['adopt', 'apply']],
    [
      'is a PVC, with replace-force and --allow-delete',
      claim('a', force),
      { ...existing(claim('a')), allowDelete: ['PersistentVolumeClaim/a'] },
      ['recreate', 'recreate'],
    ],
  ] as const) {
    it(`is ${expected[0]} if it ${what}`, () => expect(actionFor(template, options)).to.eql(expected));
  }

  for (const [what, template, options, remedy] of [
    ["is Helm's", configMap('a'), { strangers: [configMap('a', helm)] }, '--adopt'],
    ["is another release's", configMap('a'), { strangers: [otherRelease] }, '--adopt'],
    ['has a controller', configMap('a'), { strangers: [configMap('a', controlledBy(job('b')))] }, '--adopt'],
    ['exists, with create', configMap('a', method('create')), { members: [live] }, 'davit.dev/ignore-changes'],
    ['is a PVC, with replace-force', claim('a', force), existing(claim('a')), '--allow-delete'],
    ['is kept, with replace-force', configMap('a', force), { members: [edited(live, 'x', kept)] }, 'davit.dev/keep'],
    [
      'is a Namespace, with replace-force and --allow-delete',
      namespace('a', force),
      { ...existing(namespace('a')), allowDelete: ['Namespace'] },
      'davit.dev/deploy-method',
    ],
  ] as const) {
    it(`is an error if it ${what}`, () => expect(() => actionFor(template, options)).to.throw(InputError, remedy));
  }
});

describe('a task', () => {
  const ended = (template, type) => ({
    members: [{ ...deployed(template), status: { conditions: [{ type, status: 'True' }] } }],
  });
  const newImage = pods(container({ image: 'app:2' }));

  for (const [title, template, options, action] of [
    ['runs once if it is a Job', job('a'), ended(job('a'), 'Complete'), 'none'],
    ['does not run again for a new label', job('a', labelled({ a: 'b' })), ended(job('a'), 'Complete'), 'update'],
    ['runs again for a new spec', job('a', newImage), ended(job('a'), 'Complete'), 'recreate'],
    ['runs again after a failure', job('a'), ended(job('a'), 'Failed'), 'recreate'],
    ['runs every time with replace-force', job('a', force), ended(job('a', force), 'Complete'), 'recreate'],
    ['runs every time if it is a Pod', taskPod('a'), existing(taskPod('a')), 'recreate'],
  ] as const) {
    it(title, () => expect(actionFor(template, options)[0]).to.equal(action));
  }

  describe('that its TTL deletes', () => {
    const ttl = { spec: { ttlSecondsAfterFinished: 0 } };
    const recordAfter = (template, verdict, recorded = {}) => {
      const plan = planFor({ input: [template] });
      return finishedJobsAfter(recorded, plan, verdict ? [{ id: plan.steps[0].id, verdict, written: true }] : []);
    };
    const finishedJobs = recordAfter(job('a', ttl), 'ready');

    for (const [what, template, verdict, expected] of [
      ['as succeeded when it is ready', job('a', ttl), 'ready', [true]],
      ['as started when it is not verified', job('a', ttl), 'unverified', [false]],
      ['not at all when it fails', job('a', ttl), 'failed', []],
      ['not at all when it is suspended', job('a', ttl, { spec: { suspend: true } }), 'unverified', []],
      ['not at all once it has no TTL', job('a'), 'ready', []],
      ['as before when the run does not reach it', job('a', ttl, newImage), undefined, [true]],
    ] as const) {
      it(`is recorded ${what}`, () => {
        const runs = Object.values(recordAfter(template, verdict, finishedJobs));
        expect(runs.map(({ hasSucceeded }) => hasSucceeded)).to.eql(expected);
      });
    }

    it('runs again only with a new spec', () => {
      const actions = [job('a', ttl), job('a', ttl, newImage)].map(
        (each) => actionFor(each, { cluster: { finishedJobs } })[0],
      );
      expect(actions).to.eql(['none', 'create']);
    });

    for (const [what, options, isKept] of [
      ['a full deploy', {}, false],
      ['a deploy with --no-prune', { prune: false }, true],
      ['a prune', { mode: 'prune' }, true],
      ['a teardown', { mode: 'teardown' }, false],
    ] as const) {
      it(`is ${isKept ? 'kept in' : 'dropped from'} the record by ${what} whose input lacks it`, () => {
        expect(finishedJobsAfter(finishedJobs, planFor(options))).to.eql(isKept ? finishedJobs : {});
      });
    }
  });
});
