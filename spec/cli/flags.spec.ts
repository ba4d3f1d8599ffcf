import { expect } from 'chai';
import { optionsFrom } from '../../lib/cli/flags.ts';
import { defineProgram } from '../../lib/cli/main.ts';
import { OPTION_TYPES } from '../../lib/commands/validate-options.ts';

describe('the flags', () => {
  const functions = { plan: 'deploy', 'global-deploy': 'globalDeploy' };

  for (const command of defineProgram().commands.filter(({ options }) => options.length > 0)) {
    it(`of ${command.name()} all become options of its function`, () => {
      const flags = Object.fromEntries(command.options.map((option) => [option.attributeName(), true]));
      const options = Object.entries(optionsFrom(flags)).filter(([, value]) => value !== undefined);
      const known = Object.keys(OPTION_TYPES[functions[command.name()] ?? command.name()]);
      expect(known).to.include.members(options.map(([name]) => name));
    });
  }
});
