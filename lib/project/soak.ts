import { setMaxListeners } from 'node:events';
import { accessSync, constants } from 'node:fs';
import { delimiter, dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError, DavitError, InputError, inputErrorAt, messageOf } from '../errors.ts';
import { hasPassed } from '../execute/outcome.ts';
import { runProgram } from '../input/sources/program.ts';
import { isCustom, rulesOf } from '../kinds/index.ts';
import { queriesForRecheck } from '../observe/list-queries.ts';
import { listMembers } from '../observe/members.ts';
import { isPendingApi } from '../plan/desired/resolve-kinds.ts';
import type { Step } from '../plan/types.ts';
import { identityKey, nameOf } from '../resource/identity.ts';
import { releaseLabels } from '../resource/ownership-marks.ts';
import { watchForCrash } from '../rollout/crash-watch.ts';
import { InformerFactory } from '../rollout/informer-factory.ts';
import { podLabelsOf } from '../rollout/pod-labels.ts';
import { awaitVerdict } from '../rollout/verdict.ts';
import { parseDuration } from '../util/duration.ts';
import { groupBy } from '../util/group-by.ts';
import { filesOfProgram, isProgramPath } from '../util/platform.ts';
import { type DeployedTarget, isUnproven } from './deployed-targets.ts';
import type { ConnectedTarget, EnvironmentRun } from './run.ts';
import type { Environment } from './targets.ts';

const CHECK_INTERVAL_MS = 30_000;

/**
 * Throws if the environment's check can't be run. Finding that out after the first wave would be late. A job that only
 * plans need not have the programs of PATH.
 */
export function requireCheckProgram(
  { project, name, environment }: EnvironmentRun,
  { isPreview }: { isPreview: boolean },
): void {
  const [program] = environment.check ?? [];
  if (program === undefined || (isPreview && !isProgramPath(program))) return;
  const folders = isProgramPath(program) ? [''] : (process.env.PATH ?? '').split(delimiter);
  if (folders.flatMap((folder) => filesOfProgram(resolve(dirname(project.path), folder, program))).some(isExecutable))
    return;
  throw inputErrorAt(
    `${project.path}:${project.lineOf(['environments', name, 'check'])}`,
    `the check ${program} is not an executable file${isProgramPath(program) ? '' : ' on PATH'}. check is a list of a program and its arguments, and no shell reads it.`,
  );
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function hasSoak({ soak = '0s', check }: Environment): boolean {
  return parseDuration(soak) !== 0 || check !== undefined;
}

/** Watches one wave's workloads from the end of each target's rollout, and runs the environment's check. */
export class Soak {
  readonly problems: string[] = [];
  readonly #run: EnvironmentRun;
  readonly #deployed: DeployedTarget[] = [];
  readonly #watches = new Map<DeployedTarget, Promise<void>>();
  readonly #failed = new AbortController();
  readonly #elapsed = new AbortController();
  readonly #signal: AbortSignal;
  readonly #seconds: number;

  constructor(run: EnvironmentRun) {
    this.#run = run;
    this.#signal = AbortSignal.any([run.signal, this.#failed.signal]);
    this.#seconds = parseDuration(run.environment.soak ?? '0s') ?? 0;
  }

  /** Notes a target that has succeeded. If it needs a soak, a crash counts from now on. */
  add(target: DeployedTarget): void {
    this.#deployed.push(target);
    if (isUnproven(target)) this.#watch(target);
  }

  /**
   * Soaks the wave, unless all that it has deployed has passed a soak before. It adds to `problems` if that fails.
   * Returns the targets that the soak was for.
   */
  async finish(wave: number): Promise<DeployedTarget[]> {
    const { environment, emit, signal } = this.#run;
    const unproven = this.#deployed.filter(isUnproven);
    if (unproven.length === 0 || !hasSoak(environment)) return [];
    emit({ type: 'soak', wave, seconds: this.#seconds });
    // A change to one release can break another.
    for (const target of this.#deployed) this.#watch(target);
    const end = Date.now() + this.#seconds * 1000;
    const clusters = [...groupBy(this.#deployed, ({ each }) => each.cluster).values()].map(([{ each }]) => each);
    await Promise.all([this.#sleepUntil(end), ...clusters.map((each) => this.#checkUntil(each, end))]);
    this.#elapsed.abort();
    await Promise.all(this.#watches.values());
    if (signal.aborted && this.problems.length === 0)
      this.problems.push(`The soak of wave ${wave} did not finish. ${messageOf(signal.reason)}`);
    return unproven;
  }

  /** Ends the watches of a wave that gets no soak, or has had it. */
  async stop(): Promise<void> {
    this.#failed.abort();
    await Promise.all(this.#watches.values());
  }

  #fail(problem: string): void {
    if (this.#signal.aborted) return;
    this.problems.push(problem);
    this.#failed.abort();
    // The whole problem is reported at the end, which may be after a long rollback.
    this.#run.warn(problem.replace(/:?\n.*/s, ''));
  }

  #sleepUntil(time: number): Promise<void> {
    return sleep(Math.max(0, Math.min(time - Date.now(), 2 ** 31 - 1)), undefined, { signal: this.#signal }).catch(
      () => {},
    );
  }

  /** Runs the check at the start of the soak, at each interval, and at its end. */
  async #checkUntil({ target, options }: ConnectedTarget<'deploy'>, end: number): Promise<void> {
    const { project, name, environment, emit } = this.#run;
    const [program, ...args] = environment.check ?? [];
    if (program === undefined) return;
    const kubeconfig = options.kubeconfig
      ?.split(delimiter)
      .map((path) => resolve(path))
      .join(delimiter);
    const env = {
      DAVIT_ENVIRONMENT: name,
      DAVIT_CLUSTER: target.cluster,
      DAVIT_CONTEXT: target.context,
      ...(kubeconfig && { KUBECONFIG: kubeconfig }),
    };
    const invocation = {
      path: '',
      cwd: dirname(project.path),
      env,
      isOutputAMessage: true,
      signal: this.#signal,
      globalTimeoutSeconds: options.globalTimeoutSeconds,
    };
    for (let isLast = this.#seconds === 0; !this.#signal.aborted;) {
      const next = Date.now() + CHECK_INTERVAL_MS;
      try {
        if ((await runProgram(program, args, invocation)) === undefined)
          throw new InputError(`${program} was not found.`);
        emit({ type: 'check-passed', cluster: target.cluster });
      } catch (error) {
        this.#fail(
          `The check of ${target.cluster} failed: ${error instanceof DavitError ? error.problems[0]?.message : messageOf(error)}`,
        );
      }
      if (isLast) return;
      isLast = next >= end;
      await this.#sleepUntil(Math.min(next, end));
    }
  }

  #watch(target: DeployedTarget): void {
    if (this.#seconds === 0 || this.#watches.has(target)) return;
    const fail = (what: string): void => this.#fail(`[${target.each.target.name}] During the soak, ${what}`);
    const watching = watchWorkloads(target, { stopped: this.#signal, elapsed: this.#elapsed.signal }, fail);
    this.#watches.set(
      target,
      watching.catch((error: unknown) => fail(`its workloads could not be watched: ${messageOf(error)}`)),
    );
  }
}

/** Watches a target's workloads until the soak has elapsed, and then requires them to be ready. */
async function watchWorkloads(
  { each: { session }, plan }: DeployedTarget,
  { stopped, elapsed }: { stopped: AbortSignal; elapsed: AbortSignal },
  fail: (what: string) => void,
): Promise<void> {
  const { client } = session;
  const { release, failureGraceSeconds } = plan.policy;
  const isWatched = ({ id, body, isTask, settings }: Step): boolean =>
    !isTask && settings.verify !== false && (rulesOf(body).pods !== undefined || isCustom(id));
  const steps = plan.steps.filter((step) => isWatched(step) && !isPendingApi(step.api));
  if (steps.length === 0) return;
  const discovery = await client.discover();
  const { members, listings, unreadable } = await listMembers(client, discovery, release, queriesForRecheck(steps));
  if (unreadable[0]) throw new ClusterError(unreadable[0].reason);

  const bodies = steps.map(({ body }) => body);
  const informers = new InformerFactory({
    client,
    discovery,
    shared: releaseLabels(release),
    listings,
    expected: bodies,
  });
  const observer = {
    ...session,
    informers,
    failureGraceSeconds,
    settleSeconds: 0,
    podLabelsIn: podLabelsOf(bodies, []),
  };
  const objects = new Map(members.map(({ id, object }) => [identityKey(id), object]));
  const signal = AbortSignal.any([stopped, elapsed]);
  setMaxListeners(0, signal, stopped);
  const watch = async ({ id, api, settings, timeoutSeconds }: Step): Promise<void> => {
    const object = objects.get(identityKey(id));
    if (object === undefined) return fail(`${nameOf(id)} was deleted.`);
    const subject = { id, api, object, settings, timeoutSeconds, wasWritten: false };
    const crash = await watchForCrash(observer, subject, signal);
    if (crash) return fail(`${nameOf(id)} failed: ${crash}`);
    if (stopped.aborted || isCustom(id)) return;
    const result = await awaitVerdict(
      observer,
      { ...subject, object: informers.of(subject).latest(object).object },
      stopped,
    );
    if (!hasPassed(result)) fail(`${nameOf(id)} stopped being ready: ${result.detail}`);
  };
  await Promise.all(steps.map(watch)).finally(() => informers.stop());
}
