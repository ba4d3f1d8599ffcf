import { expect } from 'chai';
import { groupHelp } from '../../lib/cli/help.ts';
import { defineProgram } from '../../lib/cli/main.ts';
import { davit } from '../support/cli.ts';

/** Returns the first word of each entry of the help, by the entry's heading. */
const sectionsOf = (help) =>
  Object.fromEntries(
    [...help.matchAll(/^(\w.*):\n((?: .*\n)+)/gm)].map(([, heading, entries]) => [
      heading,
      entries.match(/(?<=^ {2})[\w-]+/gm),
    ]),
  );

describe('the groups of --help', () => {
  it('start with the everyday flags', async () => {
    const [, first] = Object.entries(sectionsOf((await davit(['deploy', '--help'])).stdout));
    expect(first[0]).to.equal('Everyday options');
    expect(first[1].slice(0, 4)).to.eql(['-f', '--env', '--bindings', '--current-sha']);
  });

  for (const isForEnvironment of [false, true]) {
    it(`have a place for every command and flag, ${isForEnvironment ? 'with' : 'without'} --env`, () => {
      const program = defineProgram({ isForEnvironment });
      groupHelp(program);
      expect(sectionsOf(program.helpInformation())).to.have.property('Deploying');
      for (const command of [program, ...program.commands]) {
        const others = sectionsOf(command.helpInformation())['Other options'] ?? ['-h'];
        expect(others, command.name()).to.eql(['-h']);
      }
    });
  }
});
