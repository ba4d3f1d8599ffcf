import { expect } from 'chai';
import * as fc from 'fast-check';
import { GuardError } from '../../lib/errors.ts';
import {
  annotated,
  claim,
  configMap,
  container,
  deployment,
  job,
  namespace,
  object,
  pods,
  secret,
  taskPod,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.ts';
import { controlledBy, fatesIn, planFor } from '../support/world.ts';

describe('the prune guards', () => {
  const fateOf = (body, more = {}) => planFor({ members: [body], ...more }).removals[0].fate;

  for (const [key, value, fate] of [
    ['davit.dev/keep', 'true', 'let-go'],
    ['davit.dev/keep', 'Yes', 'let-go'],
    ['davit.dev/keep', 'false', 'prune'],
    ['helm.sh/resource-policy', 'keep', 'let-go'],
    ['kustomize.toolkit.fluxcd.io/prune', 'disabled', 'let-go'],
    ['kustomize.toolkit.fluxcd.io/prune', 'enabled', 'prune'],
    ['kustomize.toolkit.fluxcd.io/reconcile', 'Disabled', 'let-go'],
    ['kustomize.toolkit.fluxcd.io/ssa', 'Ignore', 'let-go'],
    ['kustomize.toolkit.fluxcd.io/ssa', 'IfNotPresent', 'prune'],
    ['argocd.argoproj.io/sync-options', 'Replace=true,Prune=false', 'let-go'],
    ['argocd.argoproj.io/sync-options', 'PruneLast=false', 'prune'],
    ['kapp.k14s.io/delete-strategy', 'orphan', 'let-go'],
    ['meta.helm.sh/release-name', 'shop', 'let-go'],
    ['argocd.argoproj.io/tracking-id', 'shop', 'let-go'],
  ]) {
    it(`decide on ${fate} for an object annotated ${key}: ${value}`, () =>
      expect(fateOf(configMap('a', annotated({ [key]: value })))).to.equal(fate));
  }

  it('let go of an object that a controller has taken over', () => {
    expect(fateOf(secret('db', {}, controlledBy(widget('example.com', 'sync'))))).to.equal('let-go');
  });

  it('accept --allow-delete only for the exact kind or name', () => {
    const fates = [
      'PersistentVolumeClaim',
      'persistentvolumeclaim/data',
      'PersistentVolumeClaim/dat',
      'PersistentVolume',
    ].map((consent) => fateOf(claim('data'), { allowDelete: [consent] }));
    expect(fates).to.eql(['prune', 'prune', 'retain', 'retain']);
  });

  it("retain the record's namespace, and one with a kept object, despite --allow-delete", () => {
    const keptSecret = secret(
      'key',
      {},
      { metadata: { namespace: 'other', annotations: { 'davit.dev/keep': 'true' } } },
    );
    const plan = planFor({
      members: ['shop', 'other', 'empty'].map((name) => namespace(name)),
      strangers: [keptSecret],
      allowDelete: ['Namespace'],
    });
    expect(fatesIn(plan)).to.eql({
      'Namespace/shop': 'retain',
      'Namespace/other': 'retain',
      'Namespace/empty': 'prune',
    });
  });

  it('retain a CRD whose instance is only about to be created, despite --allow-delete', () => {
    const more = { input: [widget('example.com', 'new')], allowDelete: ['CustomResourceDefinition'] };
    expect(fateOf(widgetCrd('example.com'), more)).to.equal('retain');
  });

  it('retain a Namespace while a member in it is retained, despite --allow-delete', () => {
    const members = [namespace('other'), claim('data', { metadata: { namespace: 'other' } })];
    expect(fatesIn(planFor({ members, allowDelete: ['Namespace'] }))['Namespace/other']).to.equal('retain');
    expect(
      fatesIn(planFor({ members, allowDelete: ['Namespace', 'PersistentVolumeClaim'] }))['Namespace/other'],
    ).to.equal('prune');
  });

  it('retain what is in a protected namespace, or is one', () => {
    const members = [namespace('kube-system'), configMap('a', { metadata: { namespace: 'kube-public' } })];
    expect(Object.values(fatesIn(planFor({ members, allowDelete: ['Namespace'] })))).to.eql(['retain', 'retain']);
  });

  it('list what is deleted along with a pruned Namespace', () => {
    const inside = { metadata: { namespace: 'other' } };
    const strangers = [
      claim('a', inside),
      claim('b', inside),
      configMap('kube-root-ca.crt', inside),
      secret('c', {}, inside),
    ];
    const [{ fate, reason }] = planFor({
      members: [namespace('other')],
      strangers,
      allowDelete: ['Namespace'],
    }).removals;
    expect([fate, reason]).to.eql(['prune', 'also deletes 2 × PersistentVolumeClaim, Secret/c']);
  });

  it('retain the owner of an object that is in the templates', () => {
    const owner = widget('example.com', 'db');
    const plan = planFor({ input: [secret('db', {})], members: [owner, secret('db', {}, controlledBy(owner))] });
    expect(fatesIn(plan)).to.eql({ 'Widget/db': 'retain' });
  });

  it('retain the pull secret of a ServiceAccount that stays', () => {
    const serviceAccount = object('v1', 'ServiceAccount', 'app', { imagePullSecrets: [{ name: 'pull' }] });
    expect(fateOf(secret('pull', {}), { strangers: [serviceAccount] })).to.equal('retain');
    expect(fatesIn(planFor({ members: [secret('pull', {}), serviceAccount] }))['Secret/pull']).to.equal('prune');
  });

  it('never treat a failed list as empty', () => {
    for (const body of [configMap('a'), widgetCrd('example.com')])
      expect(fateOf(body, { failures: ['forbidden'] })).to.equal('unknown');
  });

  describe('on config in use', () => {
    const mounting = { spec: { volumes: [{ name: 'v', configMap: { name: 'a' } }] } };
    const web = deployment('web');
    const replicaSet = workload('ReplicaSet', 'web-1', pods(mounting), controlledBy(web), { spec: { replicas: 0 } });
    const pod = (more?) => object('v1', 'Pod', 'web-1-a', container(), mounting, controlledBy(replicaSet), more);
    const fateWith = (cluster) =>
      fatesIn(planFor({ ...cluster, members: [configMap('a'), ...(cluster.members ?? [])] }))['ConfigMap/a'];

    for (const [what, used, spec] of [
      [
        'env',
        secret('a', {}),
        container({ env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'a', key: 'k' } } }] }).spec,
      ],
      [
        'an init container',
        configMap('a'),
        { initContainers: [{ name: 'i', envFrom: [{ configMapRef: { name: 'a' } }] }] },
      ],
      ['a secret volume', secret('a', {}), { volumes: [{ name: 'v', secret: { secretName: 'a' } }] }],
      [
        'a projected volume',
        secret('a', {}),
        { volumes: [{ name: 'v', projected: { sources: [{ secret: { name: 'a' } }] } }] },
      ],
      ['serviceAccountName', object('v1', 'ServiceAccount', 'a'), { serviceAccountName: 'a' }],
    ]) {
      it(`find a use in ${what as string}`, () => {
        const cron = object('batch/v1', 'CronJob', 'nightly', { spec: { jobTemplate: pods({ spec }) } });
        expect(fateOf(used, { strangers: [cron] })).to.equal('retain');
      });
    }

    it('tell a ConfigMap from a Secret of the same name', () => {
      expect(fateOf(secret('a', {}), { strangers: [deployment('web', pods(mounting))] })).to.equal('prune');
    });

    it("count a staying workload's running pod, but not its old ReplicaSet or a terminating pod", () => {
      expect(fateWith({ strangers: [web, replicaSet, pod()] })).to.equal('retain');
      expect(fateWith({ strangers: [web, replicaSet, pod({ metadata: { deletionTimestamp: 'now' } })] })).to.equal(
        'prune',
      );
    });

    it('do not count what is leaving, has been deleted, or has finished', () => {
      expect(fateWith({ members: [web], strangers: [replicaSet, pod()] })).to.equal('prune');
      expect(fateWith({ strangers: [replicaSet, pod()] })).to.equal('prune');
      const done = job('done', pods(mounting), { status: { conditions: [{ type: 'Complete', status: 'True' }] } });
      expect(fateWith({ strangers: [done] })).to.equal('prune');
    });

    it("count a kept workload, and an operator's pod", () => {
      expect(
        fateWith({ members: [deployment('web', pods(mounting), annotated({ 'davit.dev/keep': 'true' }))] }),
      ).to.equal('retain');
      expect(fateWith({ strangers: [pod(controlledBy(widget('example.com', 'db')))] })).to.equal('retain');
    });
  });

  it('prune exactly the unguarded members that left, and refuse exactly the mass prunes', async () => {
    const entry = fc.record({
      isMember: fc.boolean(),
      isWanted: fc.boolean(),
      kind: fc.constantFrom('plain', 'plain', 'plain', 'kept', 'claim', 'task'),
    });
    const make = {
      plain: configMap,
      kept: (name) => configMap(name, annotated({ 'davit.dev/keep': 'true' })),
      claim,
      task: taskPod,
    };
    const property = fc.property(fc.array(entry, { maxLength: 40, size: 'max' }), (drawn) => {
      const entries = drawn.map((item, index) => ({ ...item, body: make[item.kind](`n${index}`) }));
      const bodies = (keep) => entries.filter(keep).map(({ body }) => body);
      const cluster = {
        input: bodies((e) => e.isWanted),
        members: bodies((e) => e.isMember),
        strangers: bodies((e) => !e.isMember && !e.isWanted),
      };
      const pruned = planFor(cluster).removals.filter(({ fate }) => fate === 'prune');
      const expected = bodies((e) => e.isMember && !e.isWanted && ['plain', 'task'].includes(e.kind));
      expect(pruned.map(({ id }) => id.name)).to.have.members(expected.map(({ metadata }) => metadata.name));

      const longLived = entries.filter((e) => e.isMember && e.kind !== 'task');
      const prunable = longLived.filter((e) => !e.isWanted && e.kind === 'plain').length;
      const isMass =
        (longLived.some((e) => e.kind !== 'claim') && !longLived.some((e) => e.isWanted)) ||
        (prunable > 5 && prunable * 2 > longLived.length);
      const guarded = expect(() => planFor({ ...cluster, allowMassPrune: false }));
      (isMass ? guarded : guarded.not).to.throw(GuardError);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
