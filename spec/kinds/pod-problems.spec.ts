import { expect } from 'chai';
import { problemsOf, rolloutInProgress } from '../../lib/kinds/pods/pod-problems.ts';
import { container, object } from '../support/objects.ts';

const pod = (status, more?) => object('v1', 'Pod', 'a', container(more), { status });
const withContainer = (state, more?) => pod({ containerStatuses: [{ name: 'app', image: 'app:1', ...state }] }, more);
const waiting = (reason, more?) => withContainer({ state: { waiting: { reason, message: 'why' } }, ...more });

const alone = { related: () => undefined };
const secondsAgo = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();

describe('a pod problem', () => {
  it('is described in a sentence', () => {
    const killed = { lastState: { terminated: { exitCode: 137, reason: 'OOMKilled' } } };
    const unstartable = { state: { terminated: { exitCode: 128, reason: 'StartError', message: 'no such file' } } };
    const probes = {
      readinessProbe: { httpGet: { path: '/up', port: 80 } },
      startupProbe: { exec: { command: ['check', 'pw'] } },
    };
    const running = (started) => withContainer({ state: { running: {} }, started }, probes);
    const pods = [
      waiting('CrashLoopBackOff', killed),
      withContainer(unstartable),
      running(true),
      running(false),
      pod({}),
    ];
    expect(pods.flatMap((each) => problemsOf(each)).map(({ type, detail }) => `${type}: ${detail}`)).to.eql([
      'memory: container app exited with code 137 (OOMKilled), and keeps crashing',
      "start: container app can't start: no such file",
      'probe: container app fails its readiness probe (GET /up on port 80)',
      'probe: container app fails its startup probe (the command check)',
      'pending: its containers have not started',
    ]);
  });

  it("has a type that matches the kubelet's reason", () => {
    const typeOf = (reason, message?) => problemsOf(withContainer({ state: { waiting: { reason, message } } }))[0].type;
    expect([
      typeOf('RegistryUnavailable'),
      typeOf('SignatureValidationFailed'),
      typeOf('PreStartHookError'),
      typeOf('PostStartHookError'),
      typeOf('CreateContainerConfigError', 'secret "db" not found'),
      typeOf('CreateContainerConfigError', 'container has runAsNonRoot and image will run as root'),
    ]).to.eql(['pull', 'signature', 'start', 'hook', 'configuration', 'user']);
  });

  it('is a crash loop in a running container only if it restarted repeatedly after short runs and has not yet recovered', () => {
    const isCrashing = ({ restartCount = 2, lastRun = 15, up = 20 }) => {
      const terminated = { exitCode: 1, startedAt: secondsAgo(up + lastRun), finishedAt: secondsAgo(up) };
      const state = { running: { startedAt: secondsAgo(up) } };
      return (
        problemsOf(withContainer({ restartCount, ready: true, state, lastState: { terminated } }))[0].type === 'crash'
      );
    };
    expect([{}, { restartCount: 1 }, { lastRun: 3600 }, { up: 50 }].map(isCrashing)).to.eql([
      true,
      false,
      false,
      false,
    ]);
  });

  it('includes a sidecar that exits before its task ends, but not after', () => {
    const signsWith = (state) => {
      const spec = { restartPolicy: 'Never', initContainers: [{ name: 'proxy', restartPolicy: 'Always' }] };
      const initContainerStatuses = [{ name: 'proxy', state: { terminated: { exitCode: 137 } } }];
      const status = { containerStatuses: [{ name: 'app', state }], initContainerStatuses };
      return rolloutInProgress([object('v1', 'Pod', 'a', container(), { spec, status })], '', alone).badSigns.length;
    };
    expect([{ terminated: { exitCode: 0 } }, { running: {} }].map(signsWith)).to.eql([0, 1]);
  });

  it('is final only if waiting cannot help', () => {
    const signs = ['InvalidImageName', 'ErrImagePull', 'ContainerCreating'].map(
      (reason) => rolloutInProgress([waiting(reason)], '', alone).badSigns,
    );
    expect(signs.map((all) => all.map(({ isFinal }) => isFinal))).to.eql([[true], [false], []]);
  });

  it('is a bad sign if the pod failed by itself, and no other runs', () => {
    const count = (reason, ...others) =>
      rolloutInProgress([pod({ phase: 'Failed', reason }), ...others], '', alone).badSigns.length;
    expect([count('SysctlForbidden'), count('Evicted'), count('SysctlForbidden', pod({ phase: 'Running' }))]).to.eql([
      1, 0, 0,
    ]);
  });
});
