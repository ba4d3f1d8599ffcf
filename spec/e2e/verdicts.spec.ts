import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import {
  annotated,
  autoscaler,
  behaving,
  claim,
  configMap,
  container,
  deployment,
  job,
  object,
  pods,
  service,
  taskPod,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('verdicts', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const noGrace = ['--failure-grace', '0s'];
  const shortTimeout = ['--global-timeout', '1s'];

  for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet']) {
    it(`waits for a slow ${kind}, and fails one that crashes`, async () => {
      const more = kind === 'StatefulSet' ? { spec: { serviceName: 'none' } } : {};
      const slow = workload(kind, 'slow', more, pods(behaving('run', { 'start-ms': 400 })));
      await stage.deployed([slow]);
      const readiness = (await stage.list('v1', 'Pod')).map(({ status }) => status.containerStatuses[0].ready);
      expect(new Set(readiness)).to.eql(new Set([true]));

      const output = exited(
        1,
        await stage.deploy([slow, workload(kind, 'bad', more, pods(behaving('crash')))], ...noGrace),
      );
      expect(output).to.include(`app.yaml:4: ${kind}/bad failed: container app exited with code 1`);
    });
  }

  it('ignores the pods of an earlier revision, and prunes only after success', async () => {
    await stage.deployed([deployment('web'), configMap('old')]);
    const broken = [deployment('web', pods(behaving('pull-error')))];
    expect(exited(1, await stage.deploy(broken, ...noGrace))).to.include("can't pull app:1");
    expect(exited(1, await stage.deploy(broken, ...noGrace)), 'an unchanged redeploy still fails').to.include(
      "can't pull app:1",
    );
    expect(await stage.exists(configMap('old'))).to.equal(true);

    await stage.deployed([deployment('web', pods(behaving('run', { 'start-ms': 300 })))], ...noGrace);
    expect(await stage.exists(configMap('old'))).to.equal(false);
  });

  it("reports a pod's problem immediately, and passes if it clears within the grace period", async () => {
    const run = stage.deploy([deployment('web', pods(behaving('pull-error')))]);
    await run.printed("Deployment/web: container app can't pull app:1");
    const [pod] = await stage.list('v1', 'Pod');
    await stage.patch(object('v1', 'Pod', pod.metadata.name), behaving('run'));
    exited(0, await run);
  });

  it('exits with 70 for a timeout, but with 1 if anything failed as well', async () => {
    const stuck = deployment('stuck', annotated({ 'davit.dev/timeout': '1s' }), pods(behaving('never-ready')));
    expect(exited(70, await stage.deploy([stuck]))).to.include(
      'Deployment/stuck timed out: after 1s: 0 of 1 new replicas available',
    );
    const output = exited(1, await stage.deploy([stuck, job('late', pods(behaving('fail', { 'run-ms': 1200 })))]));
    expect(output).to.include('Job/late failed: BackoffLimitExceeded');
  });

  it("times out at the Deployment's own progress deadline", async () => {
    const stuck = deployment('stuck', { spec: { progressDeadlineSeconds: 1 } }, pods(behaving('never-ready')));
    expect(exited(70, await stage.deploy([stuck]))).to.include('progressDeadlineSeconds passed');
  });

  it("reports the scheduler's reason for an unschedulable pod", async () => {
    const huge = deployment('huge', pods({ spec: { nodeSelector: { disk: 'none' } } }));
    expect(exited(70, await stage.deploy([huge], ...shortTimeout))).to.include("a pod can't be scheduled");
  });

  it('lists what it did not wait for as unverified', async () => {
    const broken = (name, more?) => deployment(name, pods(behaving('crash')), more);
    expect(await stage.deployed([broken('a')], '--no-verify-result')).to.include(
      'Unverified (not waited for): Deployment/a',
    );
    expect(await stage.deployVerdicts([broken('a', annotated({ 'davit.dev/verify': 'false' }))])).to.eql({
      'Deployment/a': 'unverified',
    });
  });

  it('fails a workload that is deleted or rolled back in mid-rollout', async () => {
    const stuck = (image) => deployment('web', pods(container({ image })), pods(behaving('never-ready')));
    const interrupted = async (image, interfere) => {
      const run = stage.deploy([stuck(image)]);
      await run.printed('Deployment/web ');
      await interfere();
      return exited(1, await run);
    };
    await stage.deployed([deployment('web')]);
    expect(await interrupted('app:2', () => stage.patch(stuck(''), pods(container())))).to.include(
      'someone else changed its pod template',
    );
    expect(await interrupted('app:3', () => stage.delete(stuck('')))).to.include('someone deleted it');
  });

  const undoable = {
    'an annotation': [annotated({ checksum: '1' }), annotated({ checksum: '2' })],
    'only a removal': [container({ env: [{ name: 'A', value: '1' }] }), {}],
  };
  for (const [change, [before, after]] of Object.entries(undoable)) {
    it(`fails a workload whose change is undone in mid-rollout: ${change}`, async () => {
      await stage.deployed([deployment('web', pods(before))]);
      const run = stage.deploy([deployment('web', pods(after))], '--settle', '1m');
      await eventually(async () => expect(await stage.list('apps/v1', 'ReplicaSet')).to.have.length(2));
      await stage.kubectl('rollout undo deployment/web');
      expect(exited(1, await run)).to.include('someone else changed its pod template');
    });
  }

  it('fails a DaemonSet that had pods and now matches no node', async () => {
    await stage.deployed([workload('DaemonSet', 'agent')]);
    const mistyped = workload('DaemonSet', 'agent', pods({ spec: { nodeSelector: { 'kubernetes.io/os': 'Linux' } } }));
    expect(exited(1, await stage.deploy([mistyped]))).to.include('and now matches none');
  });

  it('passes a bare Pod that is moved to another tag of its image', async () => {
    const pod = (image) =>
      object('v1', 'Pod', 'server', container({ image }), behaving('run', { 'status-image': 'app:1' }));
    await stage.deployed([pod('app:1')]);
    await stage.deployed([pod('app:same')]);
    expect((await stage.get(pod(''))).status.containerStatuses[0].restartCount).to.equal(1);
  });

  it('finishes promptly, with an accurate verdict, for workloads that will not fully roll out', async () => {
    const db = (name, updateStrategy, image) =>
      workload('StatefulSet', name, { spec: { replicas: 2, updateStrategy } }, pods(container({ image })));
    const objects = (image, paused) => [
      deployment('none', { spec: { replicas: 0 } }, pods(container({ image }))),
      deployment('held', { spec: { paused } }, pods(container({ image }))),
      db('split', { rollingUpdate: { partition: 1 } }, image),
      db('manual', { type: 'OnDelete' }, image),
      job('later', { spec: { suspend: true } }),
      claim('data'),
    ];
    expect(await stage.deployed(objects('app:1', false))).to.include('data ready: it binds on first use');
    expect(await stage.deployed(objects('app:2', true)))
      .to.include('Unverified (it has 0 replicas, so no pod runs its template): Deployment/none')
      .and.include('StatefulSet/split ready: 1 of 2 replicas updated')
      .and.include('Unverified (it is paused): Deployment/held')
      .and.include('only when they are deleted): StatefulSet/manual')
      .and.include('Unverified (it is suspended): Job/later');
  });

  it('passes a DaemonSet whose only missing pod is on a node that is not ready', async () => {
    const conditions = [{ type: 'Ready', status: 'False' }];
    const node = object('v1', 'Node', 'down', { status: { conditions } });
    await stage.create(node);
    try {
      expect(await stage.deployed([workload('DaemonSet', 'agent')])).to.include(
        '3 available; the rest are on nodes that are not ready',
      );
    } finally {
      await stage.delete(node);
    }
  });

  it('waits for an autoscaler to be active, and for an APIService to be available', async () => {
    const scaler = autoscaler('web', {});
    const run = stage.deploy([deployment('web'), { ...scaler, apiVersion: 'autoscaling/v1' }]);
    await run.printed('HorizontalPodAutoscaler/web created');
    const conditions = [{ type: 'ScalingActive', status: 'False', reason: 'InvalidSelector' }];
    await stage.patch(scaler, { status: { conditions } }, '/status');
    expect(exited(1, await run)).to.include('HorizontalPodAutoscaler/web failed: InvalidSelector');

    const spec = {
      group: stage.group,
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      insecureSkipTLSVerify: true,
    };
    const api = object('apiregistration.k8s.io/v1', 'APIService', `v1.${stage.group}`, {
      spec: { ...spec, service: { namespace: stage.namespace, name: 'absent' } },
    });
    try {
      expect(exited(70, await stage.deploy([deployment('web'), api], '--cluster-wide', ...shortTimeout))).to.include(
        'ServiceNotFound',
      );
      expect(
        await stage.deployActions([deployment('web'), configMap('a')]),
        'an unavailable API does not block a deploy',
      ).to.include({ 'ConfigMap/a': 'create' });
    } finally {
      await stage.delete(api);
    }
  });

  it('refuses a required-rollout that the strategy cannot meet', async () => {
    const web = deployment('web', annotated({ 'krane.shopify.io/required-rollout': 'maxUnavailable' }), {
      spec: { strategy: { type: 'Recreate' } },
    });
    expect(await stage.refused([web])).to.include('needs the strategy RollingUpdate');
  });

  it('passes a Job that is cleaned up the moment it completes', async () => {
    expect(await stage.deployed([job('brief', { spec: { ttlSecondsAfterFinished: 0 } })])).to.include(
      'Job/brief ready: completed',
    );
  });

  it('passes a bare Pod that keeps running once it is ready', async () => {
    expect(await stage.deployVerdicts([object('v1', 'Pod', 'server', container())])).to.eql({ 'Pod/server': 'ready' });
  });

  it('passes a Service only if it selects pods, or a workload with 0 replicas', async () => {
    expect(exited(70, await stage.deploy([service('web')], ...shortTimeout))).to.include('its selector matches no pod');
    await stage.create(deployment('web'));
    await stage.deployed([service('web'), service('idle'), deployment('idle', { spec: { replicas: 0 } })]);
  });

  it('does not pass a Service whose only pods are pruned by the same run', async () => {
    await stage.deployed([service('web'), deployment('web')]);
    expect(exited(70, await stage.deploy([service('web'), deployment('renamed')], ...shortTimeout))).to.include(
      'matches no pod',
    );
    expect(await stage.exists(deployment('web'))).to.equal(true);
  });

  it('passes a Service that selects by a label that a controller adds', async () => {
    const first = service('db', { spec: { selector: { 'statefulset.kubernetes.io/pod-name': 'db-0' } } });
    const db = (image) => workload('StatefulSet', 'db', { spec: { serviceName: 'db' } }, pods(container({ image })));
    await stage.deployed([first, db('app:1')]);
    expect(await stage.deployActions([first, db('app:2')], '--global-timeout', '10s')).to.eql({
      'StatefulSet/db': 'update',
      'Service/db': 'none',
    });
  });

  for (const early of [configMap('early'), deployment('web')]) {
    it(`checks a ${early.kind} again at the end, and fails if it was deleted since its verdict`, async () => {
      const migration = taskPod('migrate', behaving('run'));
      await stage.deployed([early]);
      const run = stage.deploy([early, migration]);
      await run.printed('Pod/migrate created');
      await stage.delete(early);
      await stage.patch(migration, behaving('complete'));
      expect(exited(1, await run)).to.match(new RegExp(`${early.kind}/\\w+ failed: .*deleted`));
    });
  }

  describe('a workload that was ready', () => {
    const slow = job('slow', pods(behaving('run')));
    const podOf = async (name) =>
      (await stage.list('v1', 'Pod')).find(({ metadata }) => metadata.name.startsWith(name));
    const have = async (name, behaviour) =>
      stage.patch(
        object('v1', 'Pod', (await eventually(async () => (await podOf(name)).metadata)).name),
        behaving(behaviour),
      );
    const smokeTest = job('smoke', annotated({ 'davit.dev/phase': '80' }));

    for (const [before, last] of Object.entries({ 'the prune': [], 'a barrier': [smokeTest] })) {
      it(`fails if it is crashing by the time of ${before}`, async () => {
        await stage.deployed([configMap('a'), deployment('old')]);
        const run = stage.deploy([configMap('a'), deployment('web'), slow, ...last], ...noGrace);
        await run.printed('Deployment/web ready');
        await have('web', 'crash');
        await eventually(async () =>
          expect((await stage.get(deployment('web'))).status.unavailableReplicas).to.equal(1),
        );
        await have('slow', 'complete');
        expect(exited(1, await run)).to.include('Deployment/web failed: container app exited with code 1');
        expect(await stage.survivors([deployment('old'), smokeTest])).to.eql(['Deployment/old']);
      });
    }

    it('fails if someone has undone its rollout since', async () => {
      await stage.deployed([deployment('web')]);
      const run = stage.deploy([deployment('web', pods(container({ image: 'app:2' }))), slow]);
      await run.printed('Deployment/web ready');
      await stage.kubectl('rollout undo deployment/web');
      await have('slow', 'complete');
      expect(exited(1, await run)).to.include('someone else changed its pod template');
    });

    it('passes when a reloader changes its own variable, or it is scaled out beyond the quota', async () => {
      await stage.deployed([deployment('web'), deployment('busy')]);
      await stage.kubectl('set env deployment/web RELOAD=1');
      const run = stage.deploy([
        ...['web', 'busy'].map((name) => deployment(name, pods(container({ image: 'app:2' })))),
        slow,
      ]);
      await Promise.all(['Deployment/web ready', 'Deployment/busy ready'].map(run.printed));
      await stage.kubectl('set env deployment/web RELOAD=2');
      await stage.kubectl('rollout status deployment/web');
      await stage.create(object('v1', 'ResourceQuota', 'full', { spec: { hard: { pods: 0 } } }));
      await stage.patch(deployment('busy'), { spec: { replicas: 3 } }, '/scale');
      await have('slow', 'complete');
      exited(0, await run);
    });

    it('only between two crashes fails', async () => {
      const run = stage.deploy([deployment('web', pods(behaving('crash')))], '--failure-grace', '4s');
      await run.printed('keeps crashing');
      await have('web', 'run');
      await eventually(async () => expect((await stage.get(deployment('web'))).status.availableReplicas).to.equal(1));
      await have('web', 'crash');
      expect(exited(1, await run)).not.to.include('Deployment/web ready');
    });

    it('again after a crash passes once it stays ready', async () => {
      const run = stage.deploy([deployment('web', pods(behaving('crash')))], '--failure-grace', '3s', ...JSON_OUTPUT);
      await run.printed('keeps crashing');
      await have('web', 'run');
      expect(reportOf(0, await run).verdicts).to.eql({ 'Deployment/web': 'ready' });
    });
  });

  it('does not verify a ReplicaSet whose pods run its old template', async () => {
    await stage.deployed([workload('ReplicaSet', 'web')]);
    const newImage = pods(container({ image: 'app:2' }));
    for (const change of [pods(behaving('crash')), newImage, newImage]) {
      expect(await stage.deployed([workload('ReplicaSet', 'web', change)])).to.include(
        'Unverified (its pods are updated only when they are deleted): ReplicaSet/web',
      );
    }
  });

  it('waits for the address of a load balancer', async () => {
    const balancer = service('web', { spec: { type: 'LoadBalancer', allocateLoadBalancerNodePorts: false } });
    const run = stage.deploy([balancer]);
    await run.printed('Service/web created');
    await stage.patch(balancer, { status: { loadBalancer: { ingress: [{ hostname: 'lb.example.com' }] } } }, '/status');
    expect(exited(0, await run)).to.include('ready: at lb.example.com');
  });

  it('fails a CRD whose names are taken', async () => {
    const rival = widgetCrd(
      stage.group,
      {},
      { metadata: { name: `gadgets.${stage.group}` }, spec: { names: { plural: 'gadgets' } } },
    );
    await stage.deployed([widgetCrd(stage.group)], '--cluster-wide');
    expect(exited(1, await stage.deploy([widgetCrd(stage.group), rival], '--cluster-wide'))).to.include(
      'is already in use',
    );
  });

  it('judges a custom resource by the conditions that its operator reports for the current generation', async () => {
    const crd = widgetCrd(stage.group, { hasStatus: true });
    const deploy = async (size, type) => {
      const subject = widget(stage.group, 'a', { size });
      const run = stage.deploy([crd, subject], '--cluster-wide');
      const { generation } = await eventually(async () => {
        const live = await stage.get(subject);
        expect(live.spec.size).to.equal(size);
        return live.metadata;
      });
      const conditions = [{ type, status: 'True', message: `size ${size}` }];
      await stage.patch(subject, { status: { observedGeneration: generation, conditions } }, '/status');
      return run;
    };
    expect(exited(0, await deploy(1, 'Ready'))).to.include('Widget/a ready');
    expect(exited(1, await deploy(2, 'Stalled'))).to.include('Widget/a failed: size 2');
  });
});
