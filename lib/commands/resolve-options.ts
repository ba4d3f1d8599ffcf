import * as v from 'valibot';
import { InputError } from '../errors.ts';
import type { Policy } from '../plan/types.ts';
import type { Fields, Labels } from '../resource/object.ts';
import { formatSelector, parseSelector, SELECTOR_FORM } from '../resource/selector.ts';
import { sha256 } from '../util/json.ts';
import { closestMatch } from '../util/text.ts';
import { flagOf } from './option-types.ts';
import { type CommandName, type GivenOptions, type ParsedOptions, SCHEMAS } from './options.ts';

/** The options of any command that works on a release. A command that lacks one gets its default in `policyFrom`. */
export type ReleaseCommandOptions = Omit<Partial<ParsedOptions<'deploy'>>, 'namespace'> &
  Pick<ParsedOptions<'deploy'>, 'namespace' | 'lockTimeoutSeconds'> & {
    readonly allowMissing?: boolean;
    readonly runDeleteHooks?: boolean;
  };

/**
 * Checks the options of a public function, and fills in their defaults. An option that is null counts as absent. An
 * unknown or mistyped one is an error, because ignoring a `dryRun` or a `prune: 'false'` would delete objects.
 */
export function parseOptions<Name extends CommandName>(name: Name, options: GivenOptions<Name>): ParsedOptions<Name> {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new InputError('The options must be given as one object.');
  }
  const schema = SCHEMAS[name];
  const given = Object.fromEntries(Object.entries<unknown>(options).filter(([, value]) => value != null));
  const unknown = Object.keys(given).filter((option) => !Object.hasOwn(schema.entries, option));
  const { output, issues = [] } = v.safeParse(schema, given, { abortPipeEarly: true });
  const messages = new Set([
    ...unknown.map((option) => `There is no option ${option}.${adviceFor(option, Object.keys(schema.entries))}`),
    ...issues.map(describeIssue),
    ...(lacksInput(name, given) ? ['The option filenames is required, unless objects is given.'] : []),
  ]);
  if (messages.size > 0) throw new InputError([...messages].map((message) => ({ message })));
  return output as ParsedOptions<Name>;
}

/** Turns a command's options into the policy for its plan. Throws if two of them contradict each other. */
export function policyFrom(
  options: ReleaseCommandOptions,
  { mode, isGlobal = false, isPreview = false }: { mode: Policy['mode']; isGlobal?: boolean; isPreview?: boolean },
): Policy {
  const { namespace, prune = true, pruneFirst = [], selectorAsFilter = false } = options;
  const protectedNamespaces = (
    options.protectedNamespaces ?? SCHEMAS.deploy.entries.protectedNamespaces.default
  ).filter(Boolean);
  if (selectorAsFilter && options.selector === undefined)
    throw new InputError(`--selector must be given, as ${SELECTOR_FORM}.`);
  if (!prune && pruneFirst.length > 0) throw new InputError('--prune-first and --no-prune contradict each other.');
  if (prune && !isGlobal && protectedNamespaces.includes(namespace)) {
    const advice = mode === 'deploy' ? 'Pass --no-prune, or change' : 'Change';
    throw new InputError(
      `davit does not prune in the protected namespace ${namespace}. ${advice} --protected-namespaces.`,
    );
  }
  const selector = labelsOf(options.selector);
  const name = options.release ?? releaseNameFor(selector, isGlobal);
  return {
    release: { namespace, name },
    mode,
    isPreview,
    allowedScope: isGlobal ? 'cluster-scoped' : options.clusterWide ? 'everywhere' : 'namespace',
    protectedNamespaces,
    selector,
    selectorAsFilter,
    isNamedAfterSelector: name === releaseNameFor(selector, isGlobal),
    recordLabels: labelsOf(options.recordLabels?.join(',')),
    prune,
    pruneFirst,
    allowDelete: options.allowDelete ?? [],
    skipCrds: options.skipCrds === true,
    skipValidation: options.skipPlanValidation === true,
    allKinds: options.allKinds === true,
    createNamespace: options.createNamespace === true,
    verifyResult: options.verifyResult !== false,
    rollsBack: options.rollbackOnFailure === true,
    adopt: options.adopt === true,
    allowMassPrune: options.allowMassPrune === true,
    allowMissing: options.allowMissing === true,
    runsTests: options.runTests === true,
    runsDeleteHooks: options.runDeleteHooks === true,
    globalTimeoutSeconds: options.globalTimeoutSeconds,
    failureGraceSeconds: options.failureGraceSeconds,
    settleSeconds: options.settleSeconds,
    lockTimeoutSeconds: options.lockTimeoutSeconds,
    currentSha: options.currentSha,
    historyLimit: options.historyLimit,
    only: options.only ?? [],
    except: options.except ?? [],
  };
}

/** Returns the labels of a `k=v,k2=v2` that the schema has checked. */
export function labelsOf(selector = ''): Labels {
  return parseSelector(selector) ?? {};
}

/** Derives a release's name from its selector. The name is stored in clusters, so this derivation can never change. */
export function releaseNameFor(selector: Labels, isGlobal: boolean): string {
  const text = formatSelector(selector);
  if (text === '') return 'default';
  const slug = text
    .toLowerCase()
    .replaceAll(/[^a-z\d]+/g, '-')
    .slice(0, 40);
  return `${isGlobal ? 'global-' : ''}${slug}-${sha256(text).slice(0, 10)}`.replace(/^-/, '');
}

function lacksInput(name: CommandName, given: Fields): boolean {
  const { filenames }: v.ObjectEntries = SCHEMAS[name].entries;
  return (
    filenames !== undefined && flagOf(filenames)?.isRequired === true && !('filenames' in given || 'objects' in given)
  );
}

export function describeIssue({ type, message, path }: v.BaseIssue<unknown>): string {
  const option = String(path?.[0].key);
  if (type === 'check') return message;
  return type === 'object' ? `The option ${option} is required.` : `The option ${option} must be ${message}.`;
}

function adviceFor(option: string, known: readonly string[]): string {
  if (option === 'project' || option === 'cluster') return ' It needs the option env.';
  if (option === 'dryRun') return ' Call plan, planPrune, planRollback or planGlobalDeploy.';
  const owners = Object.entries(SCHEMAS).flatMap(([name, { entries }]) =>
    Object.hasOwn(entries, option) ? [name] : [],
  );
  if (owners.length > 0) return ` It belongs to other functions: ${owners.sort().join(', ')}.`;
  const closest = closestMatch(option, known);
  return closest ? ` Did you mean ${closest}?` : '';
}
