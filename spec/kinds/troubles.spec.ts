import { expect } from 'chai';
import { troublesOf, waitingOn } from '../../lib/kinds/troubles.ts';
import { container, object } from '../support/objects.ts';

const pod = (status, more?) => object('v1', 'Pod', 'a', container(more), { status });
const withContainer = (state, more?) => pod({ containerStatuses: [{ name: 'app', image: 'app:1', ...state }] }, more);
const waiting = (reason, more?) => withContainer({ state: { waiting: { reason, message: 'why' } }, ...more });

describe("a pod's trouble", () => {
  it('is named in a sentence', () => {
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
    expect(pods.flatMap((each) => troublesOf(each)).map(({ type, detail }) => `${type}: ${detail}`)).to.eql([
      'memory: container app exited with code 137 (OOMKilled), and keeps crashing',
      'crash: container app exited with code 128 (no such file)',
      'probe: container app fails its readiness probe (GET /up on port 80)',
      'probe: container app fails its startup probe (the command check)',
      'pending: its containers have not started',
    ]);
  });

  it('is final only if waiting cannot help', () => {
    const signs = ['InvalidImageName', 'ErrImagePull', 'ContainerCreating'].map(
      (reason) => waitingOn([waiting(reason)], '').badSigns,
    );
    expect(signs.map((all) => all.map(({ isFinal }) => isFinal))).to.eql([[true], [false], []]);
  });

  it('is a bad sign if the pod failed by itself, and no other runs', () => {
    const count = (reason, ...others) => waitingOn([pod({ phase: 'Failed', reason }), ...others], '').badSigns.length;
    expect([count('SysctlForbidden'), count('Evicted'), count('SysctlForbidden', pod({ phase: 'Running' }))]).to.eql([
      1, 0, 0,
    ]);
  });
});
