import { expect } from 'chai';
import { start } from '../support/cli.ts';
import { behaving, configMap, deployment, pods } from '../support/objects.ts';
import { eachOnNewStage, inputOf, type Stage } from '../support/stage.ts';

describe('at a terminal', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const COLOUR = /\[3\dm/;

  /**
   * Deploys on a pseudo-terminal of 80 columns. `early` is typed before davit starts, and `typed` at the confirmation
   * prompt.
   */
  async function deploy(objects, { flags = '', early = '', typed = '', env = {}, isPiped = false } = {}) {
    const [, folder] = inputOf(objects);
    const davit = `exe/davit deploy ${stage.namespace} sandbox ${flags}`;
    const line = `stty cols 80 rows 24; ${isPiped ? `cat ${folder}/app.yaml | ${davit} -f -` : `${davit} -f ${folder}`}`;
    const settings = { KUBECONFIG: stage.kubeconfig, TERM: 'xterm-256color', SHELL: '/bin/sh', ...env };
    const run = start('script', ['--quiet', '--return', '--command', line, '/dev/null'], {
      stdin: early,
      staysOpen: true,
      env: settings,
    });
    if (typed) await run.shown('[y/N]');
    run.type(typed);
    return run;
  }

  it('shows the cluster first, then a live view, and a count instead of a list for a large phase', async () => {
    const many = Array.from({ length: 30 }, (_, index) => configMap(`map-${index}`));
    const { code, stdout } = await deploy([...many, deployment('web', pods(behaving('run', { 'start-ms': 500 })))]);
    expect(code, stdout).to.equal(0);
    expect(stdout).to.match(/Release spec-\d+\/default on sandbox \(https:[^]*configuration \(30 objects\)/);
    expect(stdout)
      .to.match(/Verifying · 30\/31 done[^]*Deployment\/web +\ds {2}0 of 1 new replicas available/)
      .and.match(COLOUR);
    expect(stdout).not.to.match(/map-\d|\[INFO\]/);
  });

  it('has no colour under NO_COLOR', async () => {
    expect((await deploy([configMap('a')], { env: { NO_COLOR: '1' } })).stdout)
      .to.include('Succeeded')
      .and.not.match(COLOUR);
  });

  it('asks before deleting, and writes nothing unless the reply to that prompt is yes', async () => {
    await stage.deployed([configMap('a'), configMap('old')]);
    const objects = [configMap('a', { data: { key: 'new' } })];
    const writes = await stage.writesDuring(async () => {
      const { code, stdout } = await deploy(objects, { early: 'y\ny', typed: '\n' });
      expect(code).to.equal(1);
      expect(stdout).to.match(/prune ConfigMap\/old[^]*\[y\/N\][^]*nothing was changed/);
    });
    expect(writes).to.eql([]);
    expect((await deploy(objects, { typed: 'y\n', isPiped: true })).stdout)
      .to.include('[y/N]')
      .and.include('1 updated, 1 pruned');
  });

  for (const [name, how] of Object.entries({
    '--yes': { flags: '--yes' },
    CI: { env: { CI: '' } },
    SHIPIT: { env: { SHIPIT: '1' } },
  })) {
    it(`does not ask with ${name}`, async () => {
      await stage.deployed([configMap('a'), configMap('old')]);
      expect((await deploy([configMap('a')], how)).stdout)
        .to.include('1 pruned')
        .and.not.include('[y/N]');
    });
  }
});
