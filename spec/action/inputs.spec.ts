import { expect } from 'chai';
import { commandLineOf, readInputs } from '../../lib/action/inputs.ts';
import { parseDocument } from '../../lib/action/result.ts';
import { ACTION } from '../support/github.ts';

const DEFAULTS = { command: 'deploy', release: '*', cluster: '*', selector: '*', comment: 'true' };
const SINGLE = { namespace: 'shop', context: 'prod' };

function commandLineFor(inputs) {
  const variables = Object.entries({ ...DEFAULTS, ...inputs }).map(([name, value]) => [
    `INPUT_${name.toUpperCase()}`,
    value,
  ]);
  Object.assign(process.env, Object.fromEntries(variables));
  try {
    return commandLineOf(readInputs());
  } finally {
    for (const [name] of variables) delete process.env[name];
  }
}

describe("the GitHub Action's inputs", () => {
  const accepted = {
    'deploy|shop|prod|--filenames=a b|--filenames=--all|--output=json': { ...SINGLE, filenames: 'a b\r\n\n--all\n' },
    'prune|shop|prod|--all|--output=json': { ...SINGLE, command: 'teardown', filenames: 'a' },
    'prune|--env=qa|--release=a|--release=b|--all|--output=json': { command: 'teardown', env: 'qa', release: 'a\nb' },
    'deploy|--env=qa|--output=json|--only|a b|$HOME|*': { env: 'qa', args: '--only "a b" \\\n $HOME *' },
  };
  for (const [line, inputs] of Object.entries(accepted)) {
    it(`become ${line}`, () => expect(commandLineFor(inputs)).to.eql(line.split('|')));
  }

  const refused = {
    'must be plan, deploy or teardown': { ...SINGLE, command: 'prune' },
    'must be true or false': { ...SINGLE, comment: 'no' },
    'Give either': { namespace: 'shop' },
    'the project file has': { ...SINGLE, env: 'qa' },
    'start with a hyphen': { ...SINGLE, namespace: '--all' },
    'several names': { ...SINGLE, release: 'a\nb' },
    'cluster is empty': { env: 'qa', cluster: '' },
    'as the input release': { ...SINGLE, args: '--release=jobs' },
    "can't have --output": { ...SINGLE, args: '--output markdown' },
    'not closed': { ...SINGLE, args: '--only "a' },
  };
  for (const [message, inputs] of Object.entries(refused)) {
    it(`are refused with "${message}"`, () => expect(() => commandLineFor(inputs)).to.throw(message));
  }

  it('are in no shell line of action.yml', () => {
    expect(ACTION.runs.steps.filter(({ run }) => run?.includes('${{'))).to.eql([]);
  });
});

describe("the GitHub Action's reading of a result", () => {
  it('keeps an int64 exact', () => {
    expect(parseDocument('{"a": 9223372036854775807, "b": 1, "c": "2"}')).to.eql({ a: 2n ** 63n - 1n, b: 1, c: '2' });
  });

  it('gives nothing for half a document', () => expect(parseDocument('{"version": 1')).to.equal(undefined));
});
