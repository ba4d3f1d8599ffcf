import { expect } from 'chai';
import { exited } from '../../support/stage.ts';
import { imageNamed } from '../images.ts';
import { SHORT_GRACE, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { deployment, LISTEN, PROBED, running, serving, statefulSet, STAY_UP, taskPod } from '../support/workloads.ts';

describe('termination', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  const NEW_IMAGE = { image: imageNamed('app:2') };
  const ignoringTerm = running(`${LISTEN}; sleep 86400`, PROBED);

  it('of an old pod by SIGKILL is waited for with the Recreate strategy, and is not a crash', async () => {
    const recreating = (container) =>
      deployment('web', container, { terminationGracePeriodSeconds: 8 }, { strategy: { type: 'Recreate' } });
    await stage.deployed([recreating(ignoringTerm)]);
    const web = recreating(serving(NEW_IMAGE));
    expect(await stage.deployed([web], ...SHORT_GRACE)).not.to.match(/exited|crash/);
    expect(await stage.containerOf(web)).to.include({ ...NEW_IMAGE, ready: true });
  });

  it('of an old pod that drains slowly does not hold up a rolling update', async () => {
    await stage.deployed([deployment('web', ignoringTerm, { terminationGracePeriodSeconds: 90 })]);
    const web = deployment('web', serving(NEW_IMAGE));
    await stage.deployed([web]);
    const terminating = (await stage.podsOf(web)).filter(({ metadata }) => metadata.deletionTimestamp);
    expect(terminating).to.have.length(1);
    expect(await stage.containerOf(web)).to.include({ ...NEW_IMAGE, ready: true });
  });

  it('with an error code does not fail the restart of a StatefulSet', async () => {
    const script = `${LISTEN}; trap "exit 1" TERM; sleep 86400 & wait`;
    const database = statefulSet('database', running(script, PROBED), { terminationGracePeriodSeconds: 10 });
    await stage.deployed([database]);
    const before = await stage.podOf(database);
    expect(exited(0, await stage.davit('restart', '--statefulsets', 'database'))).not.to.match(/exited|crash/);
    expect((await stage.podOf(database)).metadata.uid).not.to.equal(before.metadata.uid);
    expect(await stage.containerOf(database)).to.include({ ready: true });
  });

  it('of a task that someone deletes fails the deploy, although its container exits with 0', async () => {
    const task = taskPod('migrate', running(STAY_UP), { terminationGracePeriodSeconds: 10 });
    const web = deployment('web', serving());
    const run = stage.deploy([task, web]);
    await stage.untilContainer(task, ({ started }) => started);
    await stage.delete(task);
    expect(verdictOn(task, exited(1, await run))).to.match(/delet/);
    expect(await stage.exists(web)).to.equal(false);
  });
});
