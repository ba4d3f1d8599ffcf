import { expect } from 'chai';
import { Command } from 'commander';
import { addCommands } from '../../lib/cli/commands.ts';
import { normalizeFlags } from '../../lib/cli/krane-flags.ts';

/** The flags that a command line comes to, beside the defaults. */
function parsed(line: string) {
  const program = new Command().exitOverride().configureOutput({ writeErr() {} });
  addCommands(program, {});
  const [name, ...words] = line.split(' ');
  const command = program.commands.find((each) => each.name() === name).action(() => {});
  program.parse([name, ...normalizeFlags(words, command)], { from: 'user' });
  expect(command.args).to.eql(['ns', 'ctx']);
  return Object.fromEntries(
    Object.entries(command.opts()).filter(([key]) => command.getOptionValueSource(key) !== 'default'),
  );
}

describe("krane's spellings", () => {
  const a = { filenames: ['a'] };
  const cases = {
    'restart ns ctx --deployments=web jobs --daemonsets agent': { deployments: ['web', 'jobs'], daemonsets: ['agent'] },
    'restart --global_timeout 5m ns ctx --deployments a,b': { globalTimeout: 300, deployments: ['a,b'] },
    'deploy ns ctx -f - secrets.ejson': { filenames: ['-', 'secrets.ejson'] },
    'deploy ns ctx -f=a b --filenames c': { filenames: ['a', 'b', 'c'] },
    'deploy ns ctx --stdin -f a': { filenames: ['-', 'a'] },
    'deploy ns ctx -f a --prune=false --verify-result true': { ...a, prune: false, verifyResult: true },
    'deploy --prune F ns ctx --skip-verify_result -f a': { ...a, prune: false, verifyResult: false },
    'deploy ns ctx -f a --no-prune --prune': { ...a, prune: true },
    'deploy ns ctx -f a --no-selector-as-filter --verbose-log-prefix=t --stdin=false': {
      ...a,
      selectorAsFilter: false,
      verboseLogPrefix: true,
      stdin: false,
    },
    'deploy ns ctx -f a --skip-crds --skip-plan-validation': { ...a, skipCrds: true, skipPlanValidation: true },
    'deploy ns ctx -f a --protected-namespaces= --selector a_b=c=d': {
      ...a,
      protectedNamespaces: [''],
      selector: 'a_b=c=d',
    },
    'run ns ctx -f t --arguments=--trace --command sh -- -c --no_thing': {
      template: 't',
      arguments: '--trace',
      command: ['sh', '-c', '--no_thing'],
    },
  };
  for (const [line, flags] of Object.entries(cases)) it(line, () => expect(parsed(line)).to.eql(flags));

  const errors = {
    'deploy ns ctx -f a --prune=maybe': 'takes true or false',
    'deploy ns ctx -f a --no-prune=false': 'unknown option',
    'deploy ns ctx -f a --prune no': 'too many arguments',
    'deploy ns ctx -f --adopt': 'argument missing',
    'deploy ns ctx -f a --binding=password=planted': "unknown option '--binding=…'",
    'deploy -f a ns ctx': 'missing required argument',
    'deploy ns ctx -f a --no-prun': 'Did you mean --no-prune?',
  };
  for (const [line, message] of Object.entries(errors))
    it(`refuses ${line}`, () => expect(() => parsed(line)).to.throw(message));
});
