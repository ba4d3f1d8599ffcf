import { rulesOf } from '../kinds/index.ts';
import { identityKey, kindKey, scopeKey, uniqueScopes, type Scope } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Live, Resource } from '../resource/resource.ts';
import { settingsOf } from '../resource/settings.ts';
import type { Snapshot } from '../resource/snapshot.ts';
import { judge } from './guards.ts';
import { refuseMassPrune, refuseMissing } from './mistakes.ts';
import type { Plan, Policy, Removal, Step, World } from './plan.ts';
import { definitionsAmong, planSteps, timingOf, type Timing } from './steps.ts';
import { isInReach } from './survey.ts';

/** All that a run will do, from its input and what the cluster holds. Throws if it must do nothing at all. */
export function makePlan(resources: readonly Resource[], world: World, policy: Policy): Plan {
  const { snapshot, facts } = world;
  const existing = new Map([...snapshot.namesakes, ...snapshot.members].map((live) => [identityKey(live.id), live]));
  const leaving = leavingMembers(resources, snapshot, policy);
  refuseMissing(resources, existing, policy);
  const autoscalers = lastingAutoscalers(resources, leaving, world, policy);
  const steps = policy.pruneOnly ? [] : planSteps(resources, existing, autoscalers, policy);

  const definitions = definitionsAmong([...resources, ...snapshot.members]);
  const timed = (live: Live): Live & Timing => {
    const settings = settingsOf(live.object.metadata.annotations);
    return { ...live, ...timingOf({ body: live.object, api: live.api, settings }, definitions, policy) };
  };
  const wanted = resources.map(({ id }) => id);
  const removals = judge(leaving.map(timed), { policy, facts, wanted, rewritten: steps.filter(changesContent) });
  refuseMassPrune(removals, snapshot, policy);

  const earlierTasks = unfinishedTasks(steps, removals).map(timed);
  return { policy, steps, removals, wanted, earlierTasks, ...coverage(resources, world, policy) };
}

/** The members that the input no longer has. */
export function leavingMembers(resources: readonly Resource[], snapshot: Snapshot, { pruneOnly }: Policy): Live[] {
  const wanted = new Set(resources.map(({ id }) => identityKey(id)));
  // By uid, since some objects are served under two identities, as Events are.
  const found = [...snapshot.members, ...snapshot.namesakes].filter(({ id }) => wanted.has(identityKey(id)));
  const wantedUids = new Set(found.map(({ object }) => object.metadata.uid));
  // A prune-only run makes no successor for a generated object, so that object still stands for its template.
  const family = (scope: Scope, { metadata }: KubeObject): string => `${scopeKey(scope)}/${metadata.generateName}`;
  const generated = resources.filter(({ isGenerated }) => pruneOnly && isGenerated);
  const families = new Set(generated.map(({ id, body }) => family(id, body)));
  return snapshot.members.filter(
    ({ id, object }) => !wantedUids.has(object.metadata.uid) && !families.has(family(id, object)),
  );
}

function lastingAutoscalers(
  resources: readonly Resource[],
  leaving: readonly Live[],
  { snapshot, facts }: World,
  policy: Policy,
): KubeObject[] {
  const isAutoscaler = ({ id }: Resource | Live): boolean => kindKey(id) === 'HorizontalPodAutoscaler.autoscaling';
  const wanted = resources.filter(isAutoscaler);
  const judged = judge(leaving.filter(isAutoscaler), { policy, facts, wanted: [], rewritten: [] });
  const superseded = new Set(
    [...wanted, ...judged.filter(({ fate }) => fate === 'prune')].map(({ id }) => identityKey(id)),
  );
  const others = snapshot.autoscalers.filter(({ id }) => !superseded.has(identityKey(id)));
  return [...wanted.map(({ body }) => body), ...others.map(({ object }) => object)];
}

function changesContent({ write }: Step): boolean {
  return write !== 'none' && write !== 'marks';
}

function unfinishedTasks(steps: readonly Step[], removals: readonly Removal[]): Live[] {
  const replaced = steps.flatMap(({ id, api, write, live }) =>
    write === 'recreate' && live ? [{ id, api, object: live }] : [],
  );
  return [...replaced, ...removals].filter(({ object }) => {
    const { task } = rulesOf(object);
    const state = task?.state(object, { related: () => undefined });
    return task !== undefined && state !== 'succeeded' && state !== 'failed';
  });
}

/** What the record lists during the run, what it may drop afterwards, and where the run could not look. */
function coverage(
  resources: readonly Resource[],
  { recordedScopes, snapshot, catalog }: World,
  policy: Policy,
): Pick<Plan, 'scopes' | 'vacatedScopes' | 'blindSpots' | 'warnings'> {
  const wanted = uniqueScopes(resources.map(({ id }) => id));
  const outOfReach = recordedScopes.filter((scope) => !isInReach(scope, policy));
  const unanswered = recordedScopes
    .filter(
      (scope) => isInReach(scope, policy) && catalog.staleGroups.has(scope.group) && !catalog.kinds.has(kindKey(scope)),
    )
    .map((scope) => ({ scope, reason: `the API ${scope.group} is not answering` }));
  const unseen = [...snapshot.unreadable, ...unanswered];
  const occupied = new Set([...wanted, ...outOfReach, ...unseen.map(({ scope }) => scope)].map(scopeKey));
  const kinds = [...new Set(outOfReach.map(({ kind }) => kind))].join(', ');
  const warning = `The release has objects outside its namespace (${kinds}). Without --cluster-wide they are not pruned.`;
  return {
    scopes: uniqueScopes([...recordedScopes, ...wanted]),
    vacatedScopes: recordedScopes.filter((scope) => !occupied.has(scopeKey(scope))),
    blindSpots: policy.prune
      ? unseen.map(({ scope, reason }) => `The prune is incomplete: can't list ${kindKey(scope)}: ${reason}`)
      : [],
    warnings: policy.prune && outOfReach.length > 0 ? [warning] : [],
  };
}
