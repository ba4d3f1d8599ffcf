import { DavitError, InputError, type Problem } from '../errors.ts';
import { type InputOptions, loadOffline } from '../input/load.ts';
import { allowDeleteAdvice, hasConsent } from '../plan/prune/consent.ts';
import type { Plan, Removal } from '../plan/types.ts';
import { groupVersionKindOf, type Identity, identityKey, nameOf } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { groupBy } from '../util/group-by.ts';
import type { ConnectedTarget, EnvironmentRun } from './run.ts';
import type { TargetEntry } from './targets.ts';

// An object that moves from one release's input to another's must not be pruned by the first.

/** The objects that a target has to leave alone. */
export interface Move {
  /** For the `identityKey` of each of its leaving members that has gone to another target, or may have, the reason. */
  readonly leaving: Readonly<Record<string, string>>;
  /** The objects of its revision that another target's rollback takes back. */
  readonly yielded: readonly Identity[];
}

type Planned<Each> = readonly [Each, { readonly plan: Plan }];

/** Returns the targets that have to be planned again. Throws if two targets of a cluster have the same object. */
export async function findMoves<Each extends ConnectedTarget>(
  run: EnvironmentRun,
  planned: readonly Planned<Each>[],
): Promise<Map<Each, Move>> {
  const identities = await Promise.all(planned.map(([{ cluster }]) => cluster.identity));
  const clusters = [...groupBy([...planned.entries()], ([index]) => identities[index]).values()].map((entries) =>
    entries.map(([, target]) => target),
  );
  const claims = clusters.map(ownersAmong);
  const problems = claims.flatMap((each) => each.problems);
  if (problems.length > 0) throw new InputError(problems);

  const moves = await mapConcurrently(claims, async ({ targets, owners, yielded }) => {
    const leftOut = await ownersLeftOut(run, targets);
    return targets.flatMap(([each, { plan }]): [Each, Move][] => {
      const leaving = plan.removals.flatMap((removal): (readonly [string, string])[] => {
        const key = identityKey(removal.id);
        const owner = owners.get(key) ?? leftOut.owners.get(key);
        if (owner !== undefined) return [[key, `it is in the input of ${owner}`] as const];
        if (leftOut.doubt === undefined || !mayHaveMoved(removal) || hasConsent(removal.id, plan.policy)) return [];
        return [[key, `${leftOut.doubt}. ${allowDeleteAdvice(removal.id)}`] as const];
      });
      if (leaving.length === 0 && !yielded.has(each)) return [];
      return [[each, { leaving: Object.fromEntries(leaving), yielded: yielded.get(each) ?? [] }]];
    });
  });
  return new Map(moves.flat());
}

/** Returns an object's identity as its manifest gives it, with this namespace if it names none. */
export function writtenIdentityOf(body: KubeObject, defaultNamespace: string): Identity {
  const { name = '', namespace } = body.metadata;
  return { ...groupVersionKindOf(body), name, namespace: namespace || defaultNamespace };
}

interface Claims<Each> {
  readonly targets: readonly Planned<Each>[];
  /** The name of the target that has each object. */
  readonly owners: ReadonlyMap<string, string>;
  readonly yielded: ReadonlyMap<Each, readonly Identity[]>;
  readonly problems: readonly Problem[];
}

function ownersAmong<Each extends ConnectedTarget>(targets: readonly Planned<Each>[]): Claims<Each> {
  const wanted = targets.flatMap(([each, { plan }]) =>
    plan.wanted
      // Filtered releases may share the Secrets of one ejson file.
      .filter((object) => !('isFromEjson' in object && object.isFromEjson && plan.policy.selectorAsFilter))
      .map(({ id }) => ({ id, each, plan })),
  );
  const owners = new Map<string, string>();
  const yielded = new Map<Each, Identity[]>();
  const problems: Problem[] = [];
  for (const [key, claimants] of groupBy(wanted, ({ id }) => identityKey(id))) {
    const [first, second] = claimants;
    owners.set(key, first.each.target.name);
    if (second === undefined) continue;
    // Revisions can't be edited. If two have the object, it goes back to the release that it has come from.
    const holders = claimants.filter(
      ({ plan }) => !plan.steps.some(({ id, action }) => action === 'adopt' && identityKey(id) === key),
    );
    const [holder] = holders;
    if (holder?.plan.policy.restores && holders.length === 1 && claimants.length === 2)
      yielded.getOrInsert(holder.each, []).push(holder.id);
    else
      problems.push({
        message: `${nameOf(first.id)} is in the input of both ${first.each.target.name} and ${second.each.target.name}. Remove it from one of the two.`,
      });
  }
  return { targets, owners, yielded, problems };
}

function mayHaveMoved({ fate, isTask, retirement }: Removal): boolean {
  return fate === 'prune' && !isTask && !retirement;
}

/** The input of the releases that `--release` leaves out. */
interface LeftOut {
  readonly owners: ReadonlyMap<string, string>;
  /** Present if one of them can't be rendered. A job that deploys one release may lack the bindings or keys of another. */
  readonly doubt: string | undefined;
}

/** Renders the releases that `--release` leaves out, if anything is to be pruned. */
async function ownersLeftOut(run: EnvironmentRun, targets: readonly Planned<ConnectedTarget>[]): Promise<LeftOut> {
  const prunesForInput = ({ policy, removals }: Plan): boolean =>
    policy.mode !== 'teardown' && !policy.restores && removals.some(mayHaveMoved);
  const clusters = new Set(
    targets.filter(([, { plan }]) => prunesForInput(plan)).map(([{ target }]) => target.cluster),
  );
  const chosen = new Set(run.targets.map(({ key }) => key));
  const entries = run.entries.filter(({ cluster, key }) => clusters.has(cluster) && !chosen.has(key));
  const owners = new Map<string, string>();
  const doubts = await mapConcurrently(entries, async (entry) => {
    const name = `${entry.cluster}/${entry.key}`;
    try {
      for (const id of await identitiesIn(run, entry)) owners.set(identityKey(id), name);
      return [];
    } catch (error) {
      if (!(error instanceof DavitError)) throw error;
      run.warn(`Can't render ${name}, to see whether an object has moved there: ${error.message.split('\n')[0]}`);
      return [`it may have moved to ${name}, which can't be rendered`];
    }
  });
  return { owners, doubt: doubts.flat()[0] };
}

async function identitiesIn(run: EnvironmentRun, entry: TargetEntry): Promise<Identity[]> {
  const { target, options, inputOptions } = await run.loadTarget(entry);
  const input = { ...(options as InputOptions), ...inputOptions, signal: run.signal, onDecrypted: run.addSecretValues };
  const manifests = await loadOffline(input, () => {});
  // Only the cluster knows which kinds have a namespace.
  return manifests.flatMap(({ body }) => [target.namespace, ''].map((namespace) => writtenIdentityOf(body, namespace)));
}
