import { text } from 'node:stream/consumers';
import { readFileSync } from 'node:fs';
import type { CoreV1EventList, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { expect } from 'chai';
import { connect } from './api.ts';
import { eventually } from './eventually.ts';
import type { Sandbox } from './index.ts';
import { sharedSandbox } from './shared.ts';

describe("the sandbox's kubelet", () => {
  const namespace = '/api/v1/namespaces/sandbox-kubelet';
  const app = { name: 'app', image: 'app:1' };
  let sandbox: Sandbox;

  before(async function () {
    this.timeout('10m');
    sandbox = await sharedSandbox();
    await sandbox.request('POST', '/api/v1/namespaces', { metadata: { name: 'sandbox-kubelet' } });
    await eventually(async () => {
      expect((await sandbox.request('GET', `${namespace}/serviceaccounts/default`)).status).to.equal(200);
    });
  });

  after(() => sandbox.request('DELETE', `${namespace}/pods`));

  function annotations(settings: Record<string, string>) {
    return Object.fromEntries(Object.entries(settings).map(([name, value]) => [`sandbox.test/${name}`, value]));
  }

  async function createPod(name: string, settings: Record<string, string> = {}, spec: Partial<V1PodSpec> = {}) {
    const path = `${namespace}/pods/${name}`;
    const metadata = { name, annotations: annotations(settings) };
    const created = await sandbox.request('POST', `${namespace}/pods`, {
      metadata,
      spec: { containers: [app], ...spec },
    });
    expect(created.status).to.equal(201);
    const status = async () => (await sandbox.request<V1Pod>('GET', path)).body.status!;

    return {
      path,
      status,
      annotate: (changes: Record<string, string>) =>
        sandbox.request('PATCH', path, { metadata: { annotations: annotations(changes) } }),
      log: async (query = '') => (await sandbox.request('GET', `${path}/log?${query}`)).body,
      /** `summary` is the phase, then the container's reason or else its readiness. */
      reaches: (summary: string) =>
        eventually(async () => {
          const { phase, conditions, containerStatuses } = await status();
          const container = containerStatuses![0]!;
          const ready = conditions!.find(({ type }) => type === 'Ready')!.status === 'True';
          const reason = container.state?.waiting?.reason ?? container.state?.terminated?.reason;
          expect(`${phase} ${reason ?? (ready ? 'Ready' : 'NotReady')}`).to.equal(summary);
          return container;
        }),
    };
  }

  it('runs a long-lived pod with its init containers and sidecars, and finishes its deletion', async () => {
    const initContainers = [
      { name: 'setup', image: 'setup' },
      { name: 'sidecar', image: 'sidecar', restartPolicy: 'Always' },
    ];
    const pod = await createPod('service', {}, { initContainers });
    expect(await pod.reaches('Running Ready')).to.include({ ready: true, started: true, restartCount: 0 });
    const { podIP, initContainerStatuses } = await pod.status();
    expect(podIP).to.match(/^198\.1[89]\./);
    expect(initContainerStatuses!.flatMap(({ state }) => Object.keys(state!))).to.eql(['terminated', 'running']);

    await sandbox.request('DELETE', pod.path);
    await eventually(async () => expect((await sandbox.request('GET', pod.path)).status).to.equal(404));
  });

  it('completes a task', async () => {
    const pod = await createPod('task', {}, { restartPolicy: 'Never' });
    await pod.reaches('Succeeded Completed');
    expect(await pod.log()).to.equal('Starting\nDone\n');
  });

  it('fails a task', async () => {
    const pod = await createPod('failing', { behaviour: 'fail' }, { restartPolicy: 'Never' });
    expect((await pod.reaches('Failed Error')).state?.terminated?.exitCode).to.equal(1);
  });

  it('keeps restarting a failing pod that may restart', async () => {
    const pod = await createPod('retrying', { behaviour: 'fail' }, { restartPolicy: 'OnFailure' });
    await eventually(async () => expect((await pod.reaches('Running CrashLoopBackOff')).restartCount).to.be.above(1));
  });

  it('crashes a pod, keeps its previous log, and recovers when its behaviour changes', async () => {
    const pod = await createPod('crashing', { behaviour: 'crash', logs: 'one\ntwo\nthree' });
    expect((await pod.reaches('Running CrashLoopBackOff')).lastState?.terminated?.exitCode).to.equal(1);
    expect(await pod.log('previous=true&tailLines=2')).to.equal('two\nthree\n');
    await pod.annotate({ behaviour: 'run' });
    expect((await pod.reaches('Running Ready')).restartCount).to.be.above(0);
  });

  it('reports a container with no probe as ready before each crash, and recovers after the given number of crashes', async () => {
    const pod = await createPod('flapping', { behaviour: 'crash', 'run-ms': '600000', crashes: '2' });
    expect((await pod.reaches('Running Ready')).restartCount).to.equal(0);
    await pod.annotate({ 'run-ms': '0' });
    await eventually(async () => expect((await pod.reaches('Running Ready')).restartCount).to.equal(2));
  });

  it('reports a liveness probe kill only as a restart, an exit code of 0 and an event', async () => {
    const pod = await createPod('killed', { behaviour: 'liveness-kill' });
    await eventually(async () =>
      expect((await pod.reaches('Running Ready')).lastState?.terminated?.exitCode).to.equal(0),
    );
    const events = `${namespace}/events?fieldSelector=involvedObject.name=killed,reason=Killing`;
    expect((await sandbox.request<CoreV1EventList>('GET', events)).body.items[0]?.message).to.include('liveness');
  });

  it('ends a task with a missing executable as StartError, and its sidecar with 143', async () => {
    const initContainers = [{ name: 'sidecar', image: 'sidecar', restartPolicy: 'Always' }];
    const pod = await createPod(
      'unstartable',
      { behaviour: 'start-error' },
      { restartPolicy: 'Never', initContainers },
    );
    expect((await pod.reaches('Failed StartError')).state?.terminated?.exitCode).to.equal(128);
    expect((await pod.status()).initContainerStatuses![0]!.state?.terminated?.exitCode).to.equal(143);
  });

  it('fails to pull, with an event and no log', async () => {
    const pod = await createPod('unpullable', { behaviour: 'pull-error' });
    await pod.reaches('Pending ImagePullBackOff');
    expect((await pod.log()).message).to.include('is waiting to start');
    const events = `${namespace}/events?fieldSelector=involvedObject.name=unpullable,type=Warning`;
    const { body } = await sandbox.request<CoreV1EventList>('GET', events);
    expect(body.items.map(({ message }) => message)).to.eql(['Failed to pull image "app:1": not found']);
  });

  it('leaves a pod unready, with no previous log', async () => {
    const pod = await createPod('unready', { behaviour: 'never-ready' });
    await pod.reaches('Running NotReady');
    expect((await pod.log('previous=true')).message).to.include('previous terminated container "app"');
  });

  it('starts and runs a pod for the durations in its annotations', async () => {
    const pod = await createPod('slow', { 'start-ms': '600000', 'run-ms': '600000' }, { restartPolicy: 'Never' });
    await pod.reaches('Pending ContainerCreating');
    await pod.annotate({ 'start-ms': '50' });
    await pod.reaches('Running Ready');
    await pod.annotate({ 'run-ms': '50' });
    await pod.reaches('Succeeded Completed');
  });

  it('follows a log until the container ends', async () => {
    const pod = await createPod('followed', { behaviour: 'run', logs: 'first\n' }, { restartPolicy: 'Never' });
    await pod.reaches('Running Ready');
    const { token } = JSON.parse(readFileSync(sandbox.kubeconfig, 'utf8')).users[0].user;
    const api = connect({ server: sandbox.server, ca: sandbox.tls.cert, token });
    const followed = text(await api.stream(`${pod.path}/log?follow=true`));
    await pod.annotate({ logs: 'first\nsecond\n' });
    await pod.annotate({ logs: 'third\n', behaviour: 'complete', 'run-ms': '0' });
    expect(await followed).to.match(/^first\n(second\n)?third\n$/);
    api.close();
  });

  it('waits for a missing volume, then for a missing key, but not for optional ones', async () => {
    const env = [{ name: 'MODE', valueFrom: { configMapKeyRef: { name: 'settings', key: 'mode' } } }];
    const envFrom = [{ secretRef: { name: 'absent', optional: true } }];
    const volumes = [{ name: 'keys', secret: { secretName: 'keys' } }];
    const pod = await createPod('needy', {}, { volumes, containers: [{ ...app, env, envFrom }] });
    await pod.reaches('Pending ContainerCreating');

    await sandbox.request('POST', `${namespace}/secrets`, { metadata: { name: 'keys' } });
    const { state } = await pod.reaches('Pending CreateContainerConfigError');
    expect(state?.waiting?.message).to.equal('configmap "settings" not found');

    await sandbox.request('POST', `${namespace}/configmaps`, { metadata: { name: 'settings' }, data: { mode: 'on' } });
    await pod.reaches('Running Ready');
  });

  it('refuses a misspelt behaviour', async () => {
    const pod = await createPod('misspelt', { behaviour: 'crahs' });
    expect((await pod.reaches('Pending CreateContainerConfigError')).state?.waiting?.message).to.include('"crahs"');
  });
});
