import { getInput, getMultilineInput } from '@actions/core';
import { InputError } from '../errors.ts';
import { splitShellWords } from '../util/shell-words.ts';

/** The inputs of action.yml. One that is not given is empty. */
export interface Inputs {
  readonly command: 'plan' | 'deploy' | 'teardown';
  readonly kubeconfig: string;
  readonly namespace: string;
  readonly context: string;
  readonly filenames: readonly string[];
  readonly env: string;
  readonly project: string;
  readonly release: readonly string[];
  readonly cluster: readonly string[];
  readonly selector: string;
  readonly bindings: readonly string[];
  readonly currentSha: string;
  readonly args: readonly string[];
  readonly workingDirectory: string;
  readonly comment: boolean;
  readonly commentKey: string;
  readonly githubToken: string;
}

/** These flags tell one plan's comment from another's, so the action has to know their values. */
const FLAG_WITH_INPUT = /^--(env|project|release|cluster|selector)(=|$)/;

/** Reads the inputs, and checks what davit itself can't. No message quotes a value, since any may be a secret. */
export function readInputs(): Inputs {
  const command = getInput('command');
  if (command !== 'plan' && command !== 'deploy' && command !== 'teardown')
    throw new InputError('The input command must be plan, deploy or teardown.');
  if (!/^(true|false)$/i.test(getInput('comment'))) throw new InputError('The input comment must be true or false.');
  const inputs: Inputs = {
    command,
    kubeconfig: getInput('kubeconfig', { trimWhitespace: false }),
    namespace: getInput('namespace'),
    context: getInput('context'),
    filenames: lines('filenames'),
    env: getInput('env'),
    project: getInput('project'),
    release: narrowing('release'),
    cluster: narrowing('cluster'),
    selector: narrowing('selector').join(','),
    bindings: lines('bindings'),
    currentSha: getInput('current_sha'),
    args: parseArgs(getInput('args')),
    workingDirectory: getInput('working_directory'),
    comment: getInput('comment').toLowerCase() === 'true',
    commentKey: getInput('comment_key'),
    githubToken: getInput('github_token'),
  };
  checkTarget(inputs);
  return inputs;
}

/** Returns davit's arguments. Each value is joined to its flag, so that none can be read as a flag itself. */
export function commandLineOf(inputs: Inputs): string[] {
  const { command, namespace, context, env, project, release, cluster, selector, bindings, currentSha, args } = inputs;
  const filenames = command === 'teardown' ? [] : inputs.filenames;
  const flags = { env, project, release, cluster, selector, filenames, bindings, 'current-sha': currentSha };
  return [
    command === 'teardown' ? 'prune' : command,
    ...(env ? [] : [namespace, context]),
    ...Object.entries(flags).flatMap(([flag, values]) =>
      [values].flat().flatMap((value) => (value ? [`--${flag}=${value}`] : [])),
    ),
    ...(command === 'teardown' ? ['--all'] : []),
    '--output=json',
    ...args,
  ];
}

function lines(name: string): string[] {
  return getMultilineInput(name).filter(Boolean);
}

/** Reads an input that narrows the run. An expression that is empty by mistake must not widen a teardown. */
function narrowing(name: string): string[] {
  const values = lines(name);
  if (values.length === 0) throw new InputError(`The input ${name} is empty. Give it a value, or leave it out.`);
  return values.length === 1 && values[0] === '*' ? [] : values;
}

function parseArgs(text: string): readonly string[] {
  const { words, openQuote } = splitShellWords(text);
  if (openQuote) throw new InputError('The input args has a quote that is not closed.');
  for (const word of words) {
    const flag = FLAG_WITH_INPUT.exec(word)?.[1];
    if (flag) throw new InputError(`Give --${flag} as the input ${flag}, and not in args.`);
    if (/^--output(=|$)/.test(word))
      throw new InputError("The input args can't have --output. The output result-file names a file with the JSON.");
  }
  return words;
}

function checkTarget({ env, namespace, context, filenames, release }: Inputs): void {
  if (env) {
    if (namespace || context || filenames.length > 0)
      throw new InputError('With the input env, the project file has the namespace, context and filenames.');
    return;
  }
  if (!namespace || !context) throw new InputError('Give either the inputs namespace and context, or the input env.');
  if (namespace.startsWith('-') || context.startsWith('-'))
    throw new InputError("The inputs namespace and context can't start with a hyphen.");
  // davit would take the last one, and a teardown would leave the others deployed.
  if (release.length > 1) throw new InputError('The input release takes several names only with the input env.');
}
