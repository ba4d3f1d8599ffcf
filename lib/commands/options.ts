import * as v from 'valibot';
import { InputError } from '../errors.ts';
import type { Approve, Confirm, DavitEvent } from '../events.ts';
import type { Bindings } from '../input/bindings/bindings.ts';
import { DEFAULT_HISTORY_LIMIT, MAX_HISTORY_LIMIT } from '../release/revision-index.ts';
import { isFields, type Labels } from '../resource/object.ts';
import { parseSelector, SELECTOR_FORM } from '../resource/selector.ts';
import {
  callback,
  checked,
  integer,
  listOf,
  optional,
  optionalInteger,
  seconds,
  text,
  texts,
  toggle,
  withFlag,
} from './option-types.ts';

// Each command's options are declared here once. The library's types, validation and defaults come from these
// schemas, and so do the command line's flags: `allowDelete` is `--allow-delete`, `lockTimeoutSeconds` is
// `--lock-timeout DURATION`, and a switch that is on by default is `--no-NAME`.

const DNS_LABEL = /^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/;

function dnsLabel(what: string): v.GenericSchema<string> {
  const advice = 'Use up to 63 lower-case letters, digits and hyphens.';
  return checked(text, (name) =>
    DNS_LABEL.test(name) ? undefined : `${what} "${name}" is not a valid name. ${advice}`,
  );
}

function objectNames(pattern: RegExp, usage: string): v.GenericSchema<readonly string[]> {
  return checked(texts, (names) => {
    const malformed = names.find((name) => !pattern.test(name));
    return malformed === undefined ? undefined : `${usage}, not "${malformed}".`;
  });
}

const selector = checked(text, (labels) =>
  parseSelector(labels) ? undefined : `--selector must be ${labels === '' ? 'given, as ' : ''}${SELECTOR_FORM}.`,
);
const recordLabels = checked(texts, (labels) =>
  labels.length === 0 || parseSelector(labels.join(','))
    ? undefined
    : `--record-labels must be ${SELECTOR_FORM}, each key once.`,
);
const BINDINGS = 'a list of strings and plain objects';
export const BINDINGS_OPTION: v.GenericSchema<readonly Bindings[]> = v.array(
  v.custom<Bindings>((item) => typeof item === 'string' || isFields(item), BINDINGS),
  BINDINGS,
);
const FILENAMES_FLAG = {
  short: '-f',
  value: 'paths...',
  help: 'manifests, templates, folders, charts and kustomizations; - reads stdin',
};

function terms(flag: string): v.GenericSchema<readonly string[]> {
  return objectNames(
    /^([\w.-]+(\/[^/=,]+)?|[\w./-]+=[\w.-]*)$/,
    `${flag} takes KIND, KIND/NAME or LABEL=VALUE, with spaces between them`,
  );
}

const OBJECTS = 'a list of objects';

const input = {
  /** Required, unless `objects` is given. */
  filenames: v.optional(withFlag(texts, { ...FILENAMES_FLAG, isRequired: true }), []),
  /** Kubernetes objects to use as input, besides those of the files. */
  objects: v.optional<v.GenericSchema<readonly object[]>>(
    v.array(
      v.custom<object>((item) => typeof item === 'object' && item !== null && !Array.isArray(item), OBJECTS),
      OBJECTS,
    ),
  ),
  bindings: optional(
    BINDINGS_OPTION,
    'bindings...',
    'values for templates and charts: k=v,k2=v2, a JSON object, or @FILE',
  ),
  recursive: toggle("don't read the subfolders of a folder", true),
  currentSha: optional(text, 'sha', 'the value of current_sha in templates'),
  partialsDir: optional(text, 'folder', 'where to look for partials first'),
  /** What the filename `-` reads. By default, the standard input of the process. */
  stdin: v.optional(
    v.custom<AsyncIterable<Uint8Array | string>>(
      (value) =>
        typeof value === 'object' && value !== null && (Symbol.asyncIterator in value || Symbol.iterator in value),
      'a stream, or another iterable of strings or bytes',
    ),
  ),
};

const reporting = {
  /** Receives everything that the command would print. Without it, nothing is printed. */
  onEvent: v.optional(callback<(event: DavitEvent) => void>()),
};

const connection = {
  /** A context of the kubeconfig, or `in-cluster`. */
  context: text,
  /** In the format of `$KUBECONFIG`, which is the default. */
  kubeconfig: v.optional(text),
  /** Stops the run. No new write starts, and the lock is released. */
  signal: v.optional(v.custom<AbortSignal>((value) => value instanceof AbortSignal, 'an AbortSignal')),
  ...reporting,
};

const namespace = dnsLabel('The namespace');

const writing = {
  globalTimeoutSeconds: optional(
    seconds,
    'duration',
    'the longest that any one wait may take (default: 300s, or davit.dev/timeout)',
  ),
  /** Is called before the first write, if the run would delete anything. Unless it returns true, nothing is written. */
  confirm: v.optional(callback<Confirm>()),
  /** Is called before the first write of any kind. Unless it returns true, nothing is written. */
  approve: v.optional(callback<Approve>()),
};

const verifying = {
  failureGraceSeconds: optional(
    seconds,
    'duration',
    'how long a pod may crash or fail to pull (default: 30s, and 3 restarts)',
  ),
  verifyResult: toggle("don't wait for rollouts, only for what later phases need", true),
};

const rollout = {
  ...verifying,
  settleSeconds: optional(
    seconds,
    'duration',
    'how long new pods must stay up (default: 10s if a container has no probe, else 0s)',
  ),
};

const releaseName = {
  release: optional(dnsLabel('The release'), 'name', 'which release (default: default, or derived from --selector)'),
};

const namespaced = {
  namespace,
  clusterWide: toggle('allow cluster-scoped objects and other namespaces'),
  protectedNamespaces: listOf(texts, 'names', 'where writing and pruning are refused', [
    'default',
    'kube-system',
    'kube-public',
  ]),
};

const release = {
  ...connection,
  ...writing,
  ...releaseName,
  selector: optional(selector, 'labels', 'k=v,k2=v2 that every object must have'),
  selectorAsFilter: toggle('leave out objects that lack those labels'),
  skipCrds: toggle('neither write nor prune CRDs'),
  allowDelete: listOf(
    objectNames(/^[\w.-]+(\/[^/]+)?$/, '--allow-delete takes KIND or KIND/NAME'),
    'objects',
    'consent to delete guarded objects: KIND or KIND/NAME',
  ),
  recordLabels: listOf(recordLabels, 'labels', "k=v labels for the release's record, where a policy demands them"),
  historyLimit: optionalInteger(
    integer('--history-limit', 0, MAX_HISTORY_LIMIT),
    `how many revisions to keep; 0 stores none (default: ${DEFAULT_HISTORY_LIMIT} for a deploy, otherwise the last deploy's)`,
  ),
  lockTimeoutSeconds: v.optional(
    withFlag(seconds, { value: 'duration', help: 'how long to queue behind another run' }),
    300,
  ),
};

const pruning = {
  allowMassPrune: toggle('consent to prune most or all of the release'),
  allKinds: toggle('look for members in every kind, not only the recorded ones'),
};

const deploying = {
  ...release,
  ...pruning,
  ...rollout,
  only: optional(
    checked(terms('--only'), (list) =>
      list.length === 0 ? 'The option only is an empty list. To include everything, leave it out.' : undefined,
    ),
    'terms...',
    'write and prune only these: KIND, KIND/NAME or LABEL=VALUE',
  ),
  except: listOf(terms('--except'), 'terms', 'neither write nor prune these: KIND, KIND/NAME or LABEL=VALUE'),
  adopt: toggle('take over objects that another release or tool manages'),
  skipPlanValidation: toggle('no dry run first; wait for kinds that an operator installs'),
  rollbackOnFailure: toggle('put back what this run changed, if it fails'),
  pruneFirst: listOf(
    objectNames(/^[\w.-]+\/[^/]+$/, '--prune-first takes KIND/NAME'),
    'objects',
    'KIND/NAME of leaving objects that are in the way of their successors',
  ),
  runTests: toggle("run Helm's test hooks, after the rollout and before the prune"),
  prune: toggle('keep what has left the templates', true),
};

const deploy = {
  ...input,
  ...namespaced,
  ...deploying,
  createNamespace: toggle('create NAMESPACE if it is missing'),
  plan: optional(text, 'file', 'write nothing unless the changes are those of this saved plan'),
};

/** Finds a release that was deployed earlier. */
const existingRelease = {
  namespace,
  ...connection,
  ...releaseName,
  selector: optional(
    checked(text, (labels) =>
      labels === '' || parseSelector(labels) ? undefined : `--selector must be ${SELECTOR_FORM}.`,
    ),
    'labels',
    'the k=v,k2=v2 that the release is deployed with',
  ),
};

const { selectorAsFilter: _selectorAsFilter, skipCrds: _skipCrds, ...restoring } = deploying;

export const SCHEMAS = {
  deploy: v.object(deploy),
  plan: v.object({ ...deploy, out: optional(text, 'file', 'save the plan, for deploy --plan') }),
  rollback: v.object({
    to: optionalInteger(
      integer('--to', 1),
      'the revision to deploy (default: the last success that differs from what is deployed)',
    ),
    ...namespaced,
    ...restoring,
    ...existingRelease,
  }),
  history: v.object({
    ...existingRelease,
    revision: optionalInteger(
      integer('--revision', 1),
      "print this revision's objects, with the values of Secrets hidden",
    ),
  }),
  list: v.object({ namespace: v.optional(namespace), ...connection }),
  globalDeploy: v.object({
    ...input,
    ...deploying,
    selector: deploying.selector.wrapped,
    recordNamespace: v.optional(
      withFlag(namespace, { value: 'name', help: "where the release's record is kept" }),
      'kube-system',
    ),
  }),
  prune: v.object({
    ...input,
    /** Required, unless `all` is set. */
    filenames: v.optional(withFlag(texts, FILENAMES_FLAG), []),
    ...namespaced,
    ...release,
    ...pruning,
    all: toggle('remove the whole release'),
    runDeleteHooks: toggle("with --all, run Helm's delete hooks, which can destroy data"),
    allowMissing: toggle('consent to prune while objects of the input are not deployed'),
  }),
  retire: v.object({
    ...input,
    ...namespaced,
    ...release,
    // These have no flags here. They are accepted so that one object of options can serve `prune` too.
    allowMassPrune: v.optional(v.boolean('true or false'), false),
    allKinds: v.optional(v.boolean('true or false'), false),
    everySeconds: optional(
      checked(seconds, (every) => (every >= 1 && every <= 86_400 ? undefined : '--every must be from 1s to 24h.')),
      'duration',
      'try again at this interval until they are done',
    ),
  }),
  status: v.object(existingRelease),
  render: v.object({
    ...input,
    ...reporting,
    namespace: optional(text, 'name', 'the namespace for templates and charts'),
    release: optional(text, 'name', "the release's name for templates and charts"),
    globalTimeoutSeconds: optional(
      seconds,
      'duration',
      'the longest that helm, kustomize or sops may take (default: 120s)',
    ),
    // These are not used. They are accepted so that one object of options can serve `deploy` too.
    context: v.optional(text),
    kubeconfig: v.optional(text),
  }),
  restart: v.object({
    namespace,
    ...connection,
    ...writing,
    ...rollout,
    deployments: listOf(texts, 'names', 'Deployments to restart'),
    statefulsets: listOf(texts, 'names', 'StatefulSets to restart'),
    daemonsets: listOf(texts, 'names', 'DaemonSets to restart'),
    selector: optional(selector, 'labels', 'k=v,k2=v2 that narrows the annotated workloads'),
  }),
  run: v.object({
    namespace,
    ...connection,
    ...writing,
    ...verifying,
    template: withFlag(text, {
      short: '-f',
      value: 'name',
      help: 'the name of a PodTemplate with a container called task-runner',
    }),
    command: optional(texts, 'words...', "in place of that container's command"),
    arguments: v.optional(
      withFlag(texts, {
        value: 'text',
        help: 'in place of its args; split at white space',
        parse: (words) => words.split(/\s+/).filter(Boolean),
      }),
    ),
    envVars: v.optional(
      withFlag(v.custom<Labels>(isMapOfStrings, 'a map of strings'), {
        value: 'pairs',
        help: 'A=1,B=2 to add to its environment',
        parse: parseVariables,
      }),
    ),
  }),
  convert: v.object({
    /** A folder of krane's templates. */
    folder: text,
    out: withFlag(text, { value: 'folder', help: 'where to write the Handlebars templates; nothing is overwritten' }),
    ...reporting,
  }),
  init: v.object({
    /** A folder that is new or empty. */
    folder: text,
  }),
};

export type CommandName = keyof typeof SCHEMAS;
/** A function's options as its caller gives them. */
export type GivenOptions<Name extends CommandName> = Readonly<v.InferInput<(typeof SCHEMAS)[Name]>>;
/** A function's options with their defaults filled in. */
export type ParsedOptions<Name extends CommandName> = Readonly<v.InferOutput<(typeof SCHEMAS)[Name]>>;

export type DeployOptions = GivenOptions<'deploy'>;
export type PlanOptions = GivenOptions<'plan'>;
export type RollbackOptions = GivenOptions<'rollback'>;
export type HistoryOptions = GivenOptions<'history'>;
export type ListOptions = GivenOptions<'list'>;
export type GlobalDeployOptions = GivenOptions<'globalDeploy'>;
export type PruneOptions = GivenOptions<'prune'>;
export type RetireOptions = GivenOptions<'retire'>;
export type StatusOptions = GivenOptions<'status'>;
export type RenderOptions = GivenOptions<'render'>;
export type RestartOptions = GivenOptions<'restart'>;
export type RunOptions = GivenOptions<'run'>;
export type ConvertOptions = GivenOptions<'convert'>;
export type InitOptions = GivenOptions<'init'>;

function isMapOfStrings(value: unknown): boolean {
  const isMap = typeof value === 'object' && value !== null && !(Symbol.iterator in value);
  return isMap && Object.values(value).every((item) => typeof item === 'string');
}

function parseVariables(pairs: string): Labels {
  const entries = pairs
    .split(',')
    .filter(Boolean)
    .map((pair): [string, string] => {
      const [, name, value] = /^\s*([^=]+)=(.*)$/s.exec(pair) ?? [];
      // The message doesn't quote the pair, since it may be the rest of a password that has a comma.
      if (name === undefined || value === undefined)
        throw new InputError("--env-vars takes A=1,B=2. A value can't hold a comma.");
      return [name, value];
    });
  return Object.fromEntries(entries);
}
