import { expect } from 'chai';
import { optionsFrom } from '../../lib/cli/flags.ts';
import { defineProgram } from '../../lib/cli/main.ts';
import { SCHEMAS } from '../../lib/commands/options.ts';
import { parseOptions } from '../../lib/commands/resolve-options.ts';

function optionsOf(line: string, schema = line.split(' ')[0]) {
  const program = defineProgram();
  const command = program.commands.find((each) => each.name() === line.split(' ')[0]).action(() => {});
  program.parse(line.split(' '), { from: 'user' });
  return parseOptions(schema, optionsFrom(command, SCHEMAS[schema].entries, {}));
}

describe('the flags that come from the option schemas', () => {
  const cases = {
    'deploy shop prod -f a b': { namespace: 'shop', context: 'prod', filenames: ['a', 'b'], prune: true, adopt: false },
    'deploy shop prod -f a --no-prune --adopt': { prune: false, adopt: true },
    'deploy shop prod -f a --lock-timeout 2m --settle 0s': { lockTimeoutSeconds: 120, settleSeconds: 0 },
    'prune shop prod --all': { filenames: [], all: true, lockTimeoutSeconds: 300 },
    'run shop prod -f tasks --env-vars A=1,B=x=y': { template: 'tasks', envVars: { A: '1', B: 'x=y' } },
    init: { folder: 'deploy' },
  };
  for (const [line, expected] of Object.entries(cases)) {
    it(`become the options of \`davit ${line}\``, () => {
      expect(optionsOf(line)).to.deep.include(expected);
    });
  }

  it("show the schema's default in the help", () => {
    const help = defineProgram()
      .commands.find((each) => each.name() === 'global-deploy')
      .helpInformation()
      .replaceAll(/\s+/g, ' ');
    expect(help).to.include('another run (default: 300s)').and.include('is kept (default: kube-system)');
  });
});
