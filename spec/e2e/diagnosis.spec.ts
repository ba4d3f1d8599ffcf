import { expect } from 'chai';
import { behaving, claim, container, deployment, job, object, pods, secret } from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe('the closing summary', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const brief = ['--failure-grace', '1s'];
  const crashing = (name, logs, more?) => deployment(name, pods(behaving('crash', { logs })), more);
  /** Returns the output from the first line that names a template. */
  const summaryIn = (output) => output.slice(output.indexOf('app.yaml:')).replaceAll(/^\[.*\t/gm, '');

  it("explains many crashing pods once, with their events, the previous container's log, and advice", async () => {
    const logs = Array.from({ length: 30 }, (_, index) => `line ${index + 1}`).join('\n');
    const summary = summaryIn(
      exited(1, await stage.deploy([crashing('web', logs, { spec: { replicas: 12 } })], '--failure-grace', '3s')),
    );
    expect(summary).to.match(
      /^app.yaml:2: Deployment\/web failed: container app exited with code 1, and keeps crashing\n/,
    );
    expect(summary).to.match(/In 12 pods, such as Pod\/web-.*\n +Event BackOff: Back-off restarting/);
    expect(summary).to.match(/Last lines from (the previous run of )?container app:\n {6}\| line 6\n/);
    expect(summary).to.match(/line 30\n {2}To try: Fix what its log shows.*\nStored as revision 1\nFailed in/);
    expect(summary.trim().split('\n')).to.have.length(32);
  });

  it('explains each of several causes, and ends with a list of them', async () => {
    const unpullable = deployment('api', pods(behaving('pull-error')));
    const summary = summaryIn(exited(1, await stage.deploy([crashing('web', 'no database'), unpullable], ...brief)));
    expect(summary).to.include('| no database').and.include("To try: Check the image's name");
    expect(summary.split('In short:')[1]).to.include('Deployment/web').and.include('Deployment/api');
  });

  it("names a failing probe, the scheduler's reason, a missing mount, a rejected pod and an unbound PVC", async () => {
    const readinessProbe = { httpGet: { path: '/health', port: 8080 } };
    const objects = [
      deployment('probed', pods(behaving('never-ready')), pods(container({ readinessProbe }))),
      deployment('huge', pods({ spec: { nodeSelector: { disk: 'none' } } })),
      deployment('mounting', pods({ spec: { volumes: [{ name: 'tls', secret: { secretName: 'absent' } }] } })),
      job('nobody', pods({ spec: { serviceAccountName: 'absent' } })),
      claim('data', { spec: { storageClassName: 'absent' } }),
    ];
    expect(summaryIn(exited(70, await stage.deploy(objects, '--global-timeout', '2s'))))
      .to.include('container app fails its readiness probe (GET /health on port 8080)')
      .and.include('Event Unhealthy: Readiness probe failed: connection refused')
      .and.include("didn't match Pod's node affinity/selector")
      .and.include('Event FailedMount: MountVolume.SetUp failed for volume "tls"')
      .and.match(/Event FailedCreate: .*serviceaccount "absent" not found/)
      .and.include('there is no storage class absent');
  });

  it('names a cause that appears only in events, with matching advice', async () => {
    const livenessProbe = { httpGet: { path: '/alive', port: 80 } };
    const objects = [
      deployment('killed', pods(behaving('liveness-kill')), pods(container({ livenessProbe }))),
      deployment('hooked', pods(behaving('hook-error'))),
      deployment('pulling', pods(behaving('pull-hang'))),
      deployment('root', pods(behaving('non-root'))),
    ];
    expect(summaryIn(exited(70, await stage.deploy(objects, '--global-timeout', '4s'))))
      .to.match(/killed timed out: .*was killed for failing its liveness probe \(GET \/alive on port 80\)/)
      .and.match(/hooked timed out: .*its postStart hook failed/)
      .and.match(/pulling timed out: .*container app is still pulling app:1/)
      .and.include('To try: Set runAsUser');
  });

  it("fails a Job whose pods can't start, without waiting for its backoffLimit", async () => {
    const unstartable = job('seed', { spec: { backoffLimit: 6 } }, pods(behaving('start-error')));
    expect(exited(1, await stage.deploy([unstartable], ...brief))).to.match(/seed failed: .*executable file not found/);
  });

  it('shows the log of a Job that deletes its pod when it fails', async () => {
    const failing = pods({ ...behaving('fail', { logs: 'no database' }), spec: { restartPolicy: 'OnFailure' } });
    expect(exited(1, await stage.deploy([job('seed', failing, { spec: { backoffLimit: 4 } })])))
      .to.include('BackoffLimitExceeded')
      .and.include('| no database');
  });

  it("shows the log of a Job that fails late, with the values of its pod's Secrets redacted", async () => {
    await stage.create(secret('outside', { password: 'not-in-the-input' }));
    const failing = pods(behaving('fail', { 'run-ms': 500, logs: 'bad login: not-in-the-input' }));
    const output = exited(
      1,
      await stage.deploy([job('seed', failing, pods(container({ envFrom: [{ secretRef: { name: 'outside' } }] })))]),
    );
    expect(output).to.include('Job/seed failed: BackoffLimitExceeded').and.include('| bad login: [redacted]');
  });

  it("obeys krane's environment variables, and says what it omits", async () => {
    const files = [...inputOf([crashing('web', 'first\nlast')]), '--failure-grace', '0s'];
    const limited = exited(
      1,
      await stage.davit('deploy', files, { KRANE_LOG_LINE_LIMIT: '1', DISABLE_FETCHING_EVENT_INFO: '' }),
    );
    expect(limited).to.include('| last').and.include('No events, because DISABLE_FETCHING_EVENT_INFO is set');
    expect(limited).not.to.match(/first|BackOff:/);
    const silent = exited(1, await stage.davit('deploy', files, { DISABLE_FETCHING_LOG_INFO: '0' }));
    expect(silent).to.include('No logs, because').and.not.include('| last');
  });

  it('reports the same verdict without permission to read logs or events', async () => {
    const forbid = ({ path }) =>
      /\/(log|events)\?/.test(path) ? { status: 403, body: { message: 'not for you' } } : undefined;
    const pod = object('v1', 'Pod', 'server', container(), behaving('crash'));
    const output = exited(1, await stage.through(forbid, () => stage.deploy([pod], '--failure-grace', '0s')));
    expect(output)
      .to.include('Pod/server failed')
      .and.include('No logs: not for you')
      .and.include('No events: not for you');
  });
});
