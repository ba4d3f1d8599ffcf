import { randomBytes } from 'node:crypto';
import PQueue from 'p-queue';
import * as v from 'valibot';
import { type CommandName, type GivenOptions, type ParsedOptions, SCHEMAS } from '../commands/options.ts';
import { parseOptions } from '../commands/resolve-options.ts';
import type { EnvironmentResult, TargetResult } from '../environment-result.ts';
import { inputErrorAt } from '../errors.ts';
import type { Approve, Confirm, Warn } from '../events.ts';
import { stdinReadersOf } from '../input/load.ts';
import { renderLine, type TemplateOptions } from '../input/templating.ts';
import { readKubeconfig } from '../kube/config/kubeconfig.ts';
import { type ReportingOptions, withReporting } from '../pipeline/reporting.ts';
import type { EnvironmentId } from '../release/environment.ts';
import type { Fields } from '../resource/object.ts';
import type { ReleaseId } from '../resource/ownership-marks.ts';
import type { Target } from '../resource/target.ts';
import type { Reporting, Session } from '../session.ts';
import { type Cache, cached } from '../util/cache.ts';
import { mapYielding } from '../util/concurrency.ts';
import { addressOf, type Cluster, type ClusterAddress, connectTo } from './clusters.ts';
import { type Project, readProject } from './file.ts';
import { splitOptions } from './options.ts';
import {
  type Environment,
  environmentIn,
  releaseNameOf,
  selectTargets,
  type TargetEntry,
  targetsOf,
} from './targets.ts';

// What every command with `--env` starts with: the project file becomes targets, each with its options and its cluster.

/** A target, with all that a command needs to work on it. */
export interface LoadedTarget<Name extends CommandName> extends Pick<TargetEntry, 'key' | 'needs'> {
  readonly target: Target;
  /** The command's options, as if it had been called for this release alone. */
  readonly options: ParsedOptions<Name>;
  /** The options that only loading the input takes. */
  readonly inputOptions: Pick<TemplateOptions, 'builtIn' | 'cache' | 'warnOfUnread'>;
  readonly reporting: Reporting;
}

export interface ConnectedTarget<Name extends CommandName = CommandName> extends LoadedTarget<Name> {
  readonly cluster: Cluster;
  readonly session: Session;
}

/** One command's run in one environment. */
export interface EnvironmentRun<Each = ConnectedTarget> extends Reporting {
  readonly project: Project;
  readonly name: string;
  readonly environment: Environment;
  readonly targets: readonly Each[];
  /** All the environment's targets, also those that `--release` and `--cluster` leave out. */
  readonly entries: readonly TargetEntry[];
  /** Works out the options of any of `entries`. */
  readonly loadTarget: (entry: TargetEntry) => Promise<LoadedTarget<CommandName>>;
  readonly id: string;
  readonly startedAt: number;
  readonly confirm: Confirm | undefined;
  readonly approve: Approve<EnvironmentResult> | undefined;
  /** Warns of the command line's bindings that no target has read. Call this once all input is loaded. */
  readonly warnOfUnreadBindings: () => void;
}

/** Limits the memory that planning takes. Each cluster's own queue limits the requests. */
const TARGETS_PLANNED_AT_ONCE = 64;

/** Reads the project, and runs `work` with its targets. It needs no kubeconfig. */
export function withTargets<Name extends CommandName>(
  command: Name,
  given: object,
  work: (run: EnvironmentRun<LoadedTarget<Name>>) => Promise<EnvironmentResult>,
): Promise<EnvironmentResult> {
  return openRun(command, given, () => '', work);
}

/** Reads the project, connects to its clusters, runs `work`, and disconnects. */
export function withClusters<Name extends CommandName>(
  command: Name,
  given: object,
  work: (run: EnvironmentRun<ConnectedTarget<Name>>) => Promise<EnvironmentResult>,
): Promise<EnvironmentResult> {
  const cache: Cache = new Map();
  const addresses = new Map<string, ClusterAddress>();
  const findContext: FindContext = (project, { cluster }, paths) => {
    const address =
      addresses.get(cluster) ??
      addressOf(
        project,
        cluster,
        cached(cache, paths ?? '', () => readKubeconfig(paths)),
      );
    addresses.set(cluster, address);
    return address.context;
  };
  return openRun(command, given, findContext, async (run) => {
    const isStdinTaken = run.targets.some(({ options }) => stdinReadersOf({ filenames: [], ...options }) > 0);
    const clusters = new Map(
      [...addresses].map(([name, address]) => [name, connectTo(run.project, name, address, run, isStdinTaken)]),
    );
    try {
      const targets = run.targets.map((each): ConnectedTarget<Name> => {
        const cluster = clusters.get(each.target.cluster) as Cluster;
        return {
          ...each,
          cluster,
          session: { ...each.reporting, client: cluster.client.forRelease(each.reporting.warn) },
        };
      });
      return await work({ ...run, targets });
    } finally {
      for (const { client } of clusters.values()) client.transport.close();
    }
  });
}

export function environmentIdOf({ name, project }: Pick<EnvironmentRun, 'name' | 'project'>): EnvironmentId {
  return { name, project: project.name };
}

export function releaseIdOf({ namespace, release }: Target): ReleaseId {
  return { namespace, name: release };
}

/** Returns a function that runs its tasks a limited number at a time. */
export function planningQueue(): <Result>(task: () => Promise<Result>) => Promise<Result> {
  const queue = new PQueue({ concurrency: TARGETS_PLANNED_AT_ONCE });
  return (task) => queue.add(task);
}

/** Returns the result of a run, in which a failure outweighs a timeout. */
export function resultOf(
  { name }: Pick<EnvironmentRun, 'name'>,
  targets: readonly TargetResult[],
  problems: readonly string[] = [],
): EnvironmentResult {
  const statuses = targets.flatMap(({ status, rollback }) => [status, rollback?.status]);
  const status =
    problems.length > 0 || statuses.includes('failed')
      ? 'failed'
      : statuses.includes('timed-out')
        ? 'timed-out'
        : 'succeeded';
  return { name, status, targets, problems };
}

type FindContext = (project: Project, entry: TargetEntry, kubeconfig: string | undefined) => string;

async function openRun<Name extends CommandName>(
  command: Name,
  given: object,
  findContext: FindContext,
  work: (run: EnvironmentRun<LoadedTarget<Name>>) => Promise<EnvironmentResult>,
): Promise<EnvironmentResult> {
  const startedAt = Date.now();
  const { choice, others } = splitOptions(given);
  const { confirm, approve, ...callbacks } = others as Partial<Pick<EnvironmentRun, 'confirm' | 'approve'>> &
    ReportingOptions;
  return withReporting(callbacks, '', async (reporting, reportingFor) => {
    const project = readProject(choice.project, reporting.warn);
    const entries = targetsOf(project, choice.env);
    const cache: Cache = new Map();
    const unread = new UnreadBindings();
    const loadTarget = async (entry: TargetEntry): Promise<LoadedTarget<Name>> => {
      const { cluster, key, wave, needs } = entry;
      const release = releaseNameOf(entry);
      const merged: Fields = { ...optionsFor(command, entry.options, others), ...others };
      const bindings = [...entry.bindings, ...(choice.bindings ?? [])];
      const inputOptions = { builtIn: { environment: choice.env, cluster }, cache };
      const namespace = await namespaceOf(project, entry, reporting, () => ({
        ...merged,
        ...inputOptions,
        bindings,
        release,
        warnOfUnread: unread.forOneInput(),
      }));
      const context = findContext(project, entry, merged.kubeconfig as string | undefined);
      const target = { name: `${cluster}/${key}`, cluster, context, namespace, release, wave };
      const options = parseOptions(command, {
        ...merged,
        ...acceptedBy(command, { namespace, context, release, bindings }),
      } as GivenOptions<Name>);
      return {
        target,
        key,
        needs,
        options,
        inputOptions: { ...inputOptions, warnOfUnread: unread.forOneInput() },
        reporting: reportingFor(target),
      };
    };
    const loaded = await mapYielding(selectTargets(entries, choice), loadTarget);
    reporting.emit({ type: 'environment', name: choice.env, targets: loaded.map(({ target }) => target) });
    return work({
      ...reporting,
      project,
      name: choice.env,
      environment: environmentIn(project, choice.env),
      targets: loaded,
      entries,
      loadTarget,
      id: randomBytes(4).toString('hex'),
      startedAt,
      confirm,
      approve,
      warnOfUnreadBindings: () => unread.unreadByAll().forEach((message) => reporting.warn(message)),
    });
  });
}

/** Returns those of the file's options that this command takes. */
function optionsFor(command: CommandName, options: Fields, given: Fields): Fields {
  const isTeardown = command === 'prune' && given.all === true;
  if ('filenames' in SCHEMAS[command].entries && !isTeardown) return acceptedBy(command, options);
  // Without input, a selector names a release or picks workloads. The project has the release's name already.
  const { filenames: _filenames, selector: _selector, selectorAsFilter: _selectorAsFilter, ...rest } = options;
  return acceptedBy(command, rest);
}

function acceptedBy(command: CommandName, options: Fields): Fields {
  return Object.fromEntries(Object.entries(options).filter(([key]) => Object.hasOwn(SCHEMAS[command].entries, key)));
}

async function namespaceOf(
  { path }: Project,
  { namespace: { template, line } }: TargetEntry,
  { warn, signal, addSecretValues }: Reporting,
  optionsOf: () => TemplateOptions,
): Promise<string> {
  const namespace = template.includes('{{')
    ? await renderLine(template, { path, line }, { ...optionsOf(), signal, onDecrypted: addSecretValues }, warn)
    : template;
  const { issues } = v.safeParse(SCHEMAS.deploy.entries.namespace, namespace);
  if (issues) throw inputErrorAt(`${path}:${line}`, issues[0].message);
  return namespace;
}

/** Collects the warnings about unread bindings. A binding is mistyped only if none of the run's inputs reads it. */
class UnreadBindings {
  readonly #byInput: Map<string, string>[] = [];

  forOneInput(): Warn {
    const messages = new Map<string, string>();
    this.#byInput.push(messages);
    // The advice after the first sentence depends on the input.
    return (message) => void messages.set(message.split('. ')[0] ?? '', message);
  }

  unreadByAll(): string[] {
    const [first = new Map<string, string>()] = this.#byInput;
    return [...first]
      .filter(([subject]) => this.#byInput.every((messages) => messages.has(subject)))
      .map(([, message]) => message);
  }
}
