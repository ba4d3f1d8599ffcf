import { expect } from 'chai';
import { type Sandbox, startSandbox } from '../../sandbox/index.ts';
import { start } from '../../support/cli.ts';
import { folderWith } from '../../support/files.ts';
import { blocksOf, claims, example } from '../manual.ts';
import { expectToShow } from '../transcript.ts';

const page = 'docs/tutorial.md';
const END = '--- exit code ';

/** Returns the commands of a console block. Each must exit with 0, unless the block goes on to show `echo $?`. */
const stepsOf = (block: string) =>
  [...block.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?/gm)].map(
    ([, command, shown, code = '0']) => ({ command, shown, code }),
  );

describe(page, () => {
  // The tutorial's namespace has a fixed name, so it can't use the shared sandbox.
  let sandbox: Sandbox;
  before(async function () {
    this.timeout(600_000);
    sandbox = await startSandbox();
  });
  after(() => sandbox?.stop());

  const setUp = example(page, 'export PATH');
  const sessions = blocksOf(page).filter(({ language }) => language === 'console');
  claims.push(...sessions.map(({ text }) => ({ page, fragment: text })));

  it('works as written, in one shell, with the exit codes and the output that it shows', async () => {
    const steps = sessions.flatMap(({ text }) => stepsOf(text));
    const script = ['exec 2>&1', setUp(), ...steps.map(({ command }) => `${command}\necho "${END}$?"`)].join('\n');
    const env = { KUBECONFIG: sandbox.kubeconfig, TMPDIR: folderWith({}) };
    const { stdout } = await start('bash', ['-c', script], { env });

    const results = [...stdout.matchAll(new RegExp(`([^]*?)${END}(\\d+)\\n`, 'g'))];
    expect(results, stdout).to.have.length(steps.length);
    for (const [index, { command, shown, code }] of steps.entries()) {
      const [, output, actualCode] = results[index];
      expect(actualCode, `the exit code of ${command}, after:\n${output}`).to.equal(code);
      expectToShow(output, shown);
    }
  });
});
