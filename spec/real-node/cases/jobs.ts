import { expect } from 'chai';
import { SHORT_GRACE, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { CRASH, crashingAtFirst, job, running, SCRATCH, STAY_UP, withoutExecutable } from '../support/workloads.ts';

describe('a Job', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  it('is waited for, and does not run again in an unchanged deploy', async () => {
    const report = job('report', running('sleep 2'));
    await stage.deployed([report]);
    const first = await stage.podOf(report);
    expect(first.status.phase).to.equal('Succeeded');
    await stage.deployed([report]);
    expect((await stage.podOf(report)).metadata.uid).to.equal(first.metadata.uid);
  });

  it('fails long before its backoff limit when its executable is missing', async () => {
    const report = job('report', withoutExecutable(), {}, { backoffLimit: 6 });
    expect(await stage.failed([report], '--global-timeout', '120s')).to.include('/no/such/program');
    expect((await stage.get(report)).status.failed).to.be.below(6);
  });

  it('shows its log with restartPolicy OnFailure, although its pod is deleted when the Job fails', async () => {
    const report = job('report', running(CRASH), { restartPolicy: 'OnFailure' }, { backoffLimit: 2 });
    expect(await stage.failed([report])).to.include('no database');
  });

  it('fails at its backoff limit, and not before', async () => {
    const report = job('report', running(CRASH), {}, { backoffLimit: 1 });
    expect(await stage.failed([report], ...SHORT_GRACE)).to.include('no database');
    expect((await stage.podsOf(report)).map(({ status }) => status.phase)).to.eql(['Failed', 'Failed']);
  });

  it('passes when a restart succeeds', async () => {
    const report = job('report', crashingAtFirst(1, 'true'), { restartPolicy: 'OnFailure', ...SCRATCH });
    await stage.deployed([report]);
    expect((await stage.get(report)).status.succeeded).to.equal(1);
    expect(await stage.containerOf(report)).to.include({ restartCount: 1 });
  });

  it('fails at its activeDeadlineSeconds', async () => {
    const report = job('report', running(STAY_UP), {}, { activeDeadlineSeconds: 10 });
    expect(verdictOn(report, await stage.failed([report]))).to.match(/deadline/i);
  });
});
