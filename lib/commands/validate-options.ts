import { InputError } from '../errors.ts';
import { closestMatch } from '../util/text.ts';
import { isFields } from '../resource/object.ts';
import type * as Options from './options.ts';

interface OptionType {
  readonly description: string;
  readonly accepts: (value: unknown) => boolean;
  readonly isRequired?: boolean;
}

/** The compiler checks that it names every option of the function, and no other. */
type OptionTypes<Given> = { readonly [Name in keyof Given]-?: OptionType };

const isText = (value: unknown): boolean => typeof value === 'string';
const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;
const required = (type: OptionType): OptionType => ({ ...type, isRequired: true });

const flag: OptionType = { description: 'true or false', accepts: (value) => typeof value === 'boolean' };
const text: OptionType = { description: 'a string', accepts: isText };
const callback: OptionType = { description: 'a function', accepts: (value) => typeof value === 'function' };
const texts: OptionType = {
  description: 'a list of strings',
  accepts: (value) => Array.isArray(value) && [...(value as unknown[])].every(isText),
};
const seconds: OptionType = {
  description: 'a number of seconds, 0 or more',
  accepts: (value) => typeof value === 'number' && value >= 0,
};

const render: OptionTypes<Options.RenderOptions> = {
  namespace: text,
  context: text,
  kubeconfig: text,
  filenames: required(texts),
  bindings: {
    description: 'a list of strings and plain objects',
    accepts: (value) =>
      Array.isArray(value) && [...(value as unknown[])].every((item) => isText(item) || isFields(item)),
  },
  currentSha: text,
  partialsDir: text,
  stdin: {
    description: 'a stream, or another iterable of strings or bytes',
    accepts: (value) => isObject(value) && (Symbol.asyncIterator in value || Symbol.iterator in value),
  },
  onEvent: callback,
};

const reading = {
  namespace: required(text),
  context: required(text),
  kubeconfig: text,
  signal: { description: 'an AbortSignal', accepts: (value: unknown) => value instanceof AbortSignal },
  onEvent: callback,
};
const writing: OptionTypes<Options.ClusterOptions> = { ...reading, globalTimeoutSeconds: seconds, confirm: callback };
const verifying: OptionTypes<Options.VerifyOptions> = { verifyResult: flag, failureGraceSeconds: seconds };

const release: OptionTypes<Options.ReleaseOptions> = {
  ...render,
  ...writing,
  release: text,
  selector: text,
  selectorAsFilter: flag,
  skipCrds: flag,
  allKinds: flag,
  clusterWide: flag,
  allowDelete: texts,
  allowMassPrune: flag,
  protectedNamespaces: texts,
  recordLabels: texts,
  lockTimeoutSeconds: seconds,
};

const deploy: OptionTypes<Options.DeployOptions> = {
  ...release,
  ...verifying,
  settleSeconds: seconds,
  prune: flag,
  adopt: flag,
  createNamespace: flag,
  rollbackOnFailure: flag,
  pruneFirst: texts,
  skipPlanValidation: flag,
};

const {
  namespace: _name,
  clusterWide: _wide,
  createNamespace: _create,
  protectedNamespaces: _protect,
  ...global
} = deploy;

interface OptionsByFunction {
  deploy: Options.DeployOptions;
  globalDeploy: Options.GlobalDeployOptions;
  init: Options.InitOptions;
  prune: Options.PruneOptions;
  render: Options.RenderOptions;
  restart: Options.RestartOptions;
  retire: Options.RetireOptions;
  run: Options.RunOptions;
  status: Options.StatusOptions;
}

export const OPTION_TYPES: { readonly [Name in keyof OptionsByFunction]: OptionTypes<OptionsByFunction[Name]> } = {
  deploy,
  globalDeploy: { ...global, selector: required(text), recordNamespace: text },
  init: { folder: required(text) },
  prune: { ...release, filenames: texts, all: flag, allowMissing: flag },
  render,
  restart: {
    ...writing,
    ...verifying,
    settleSeconds: seconds,
    deployments: texts,
    statefulsets: texts,
    daemonsets: texts,
    selector: text,
  },
  retire: { ...release, everySeconds: seconds },
  run: {
    ...writing,
    ...verifying,
    template: required(text),
    command: texts,
    arguments: texts,
    envVars: {
      description: 'a map of strings',
      accepts: (value) => isObject(value) && !(Symbol.iterator in value) && Object.values(value).every(isText),
    },
  },
  status: { ...reading, release: text, selector: text },
};

/**
 * Checks the options of a public function, and gives them without those that are null or undefined. No compiler checks
 * a caller in plain JavaScript, and a `dryRun` or a `prune: 'false'` that is passed over deletes.
 */
export function checkedOptions<Name extends keyof OptionsByFunction>(
  name: Name,
  options: OptionsByFunction[Name],
): OptionsByFunction[Name] {
  if (!isObject(options) || Array.isArray(options)) throw new InputError('The options must be given as one object.');
  const types = new Map(Object.entries<OptionType>(OPTION_TYPES[name]));
  const given = new Map(Object.entries<unknown>({ ...options }).filter(([, value]) => value != null));
  const missing = [...types].filter(([option, { isRequired }]) => isRequired && !given.has(option));
  const problems = [
    ...[...given].flatMap(([option, value]) => {
      const type = types.get(option);
      if (type === undefined) return [`There is no option ${option}.${adviceFor(option, [...types.keys()])}`];
      return type.accepts(value) ? [] : [`The option ${option} must be ${type.description}.`];
    }),
    ...missing.map(([option]) => `The option ${option} is required.`),
  ];
  if (problems.length > 0) throw new InputError(problems.join('\n'));
  return Object.fromEntries(given) as unknown as OptionsByFunction[Name];
}

function adviceFor(option: string, known: readonly string[]): string {
  if (option === 'dryRun') return ' Call plan, planPrune or planGlobalDeploy.';
  const takers = Object.entries(OPTION_TYPES).flatMap(([name, types]) => (Object.hasOwn(types, option) ? [name] : []));
  if (takers.length > 0) return ` It belongs to other functions: ${takers.join(', ')}.`;
  const nearest = closestMatch(option, known);
  return nearest ? ` Did you mean ${nearest}?` : '';
}
