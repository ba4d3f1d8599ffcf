import { expect } from 'chai';
import { optionsFrom } from '../../lib/cli/flags.ts';
import { defineProgram } from '../../lib/cli/main.ts';
import { checkOptions } from '../../lib/tasks/option-types.ts';

describe('the flags', () => {
  it('all become options that the tasks know', () => {
    const names = defineProgram().commands.flatMap(({ options }) => options.map((option) => option.attributeName()));
    const { everySeconds: _checkedByRetire, ...options } = optionsFrom(
      Object.fromEntries(names.map((name) => [name, Symbol()])),
    );
    expect(options).to.have.property('allKinds');
    for (const [name, value] of Object.entries(options)) {
      expect(() => checkOptions({ [name]: value })).to.throw(`The option ${name} must be`);
    }
  });
});
