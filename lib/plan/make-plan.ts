import { apisDefinedBy } from '../kinds/custom-resource-definition.ts';
import { isFinishedTask, rulesOf } from '../kinds/index.ts';
import { identityKey, kindKey, scopeKey, type ApiResource, type Scope } from '../resource/identity.ts';
import { isTerminating, type KubeObject } from '../resource/object.ts';
import type { Live, Resource } from '../resource/resource.ts';
import { settingsOf } from '../resource/settings.ts';
import type { Snapshot } from '../resource/snapshot.ts';
import { coverage } from './coverage.ts';
import { holds, judge } from './judge.ts';
import { refuseMassPrune, refuseMissing } from './mistakes.ts';
import type { Plan, Policy, Removal, Step, World } from './plan.ts';
import { definitionsAmong, planSteps, timingOf, type Timing } from './steps.ts';

/** All that a run will do, from its input and what the cluster holds. Throws if it must do nothing at all. */
export function makePlan(resources: readonly Resource[], world: World, policy: Policy): Plan {
  const { snapshot, facts } = world;
  const existing = existingObjects(snapshot);
  const defined = policy.pruneOnly ? [] : apisDefinedBy(resources);
  const leaving = leavingMembers(resources, snapshot, policy).map((live) => atLastingVersion(live, defined));
  refuseMissing(resources, existing, policy);
  const autoscalers = lastingAutoscalers(resources, leaving, world, policy);
  const steps = policy.pruneOnly ? [] : planSteps(resources, existing, autoscalers, policy);

  const definitions = definitionsAmong([...resources, ...snapshot.members]);
  const timed = (live: Live): Live & Timing => {
    const settings = settingsOf(live.object.metadata.annotations);
    return { ...live, ...timingOf({ body: live.object, api: live.api, settings }, definitions, policy) };
  };
  const wanted = resources.map(({ id }) => id);
  const rewritten = steps.filter(changesContent);
  const removals = judge(leaving.map(timed), { policy, facts, wanted, rewritten, members: snapshot.members });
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
  const judged = judge(leaving.filter(isAutoscaler), { policy, facts, wanted: [] });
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
  // A Job that stays as it is, and that nobody waits for, may run for days.
  const awaited = steps.filter(({ write, settings }) => write === 'recreate' || settings.verify !== false);
  const staying = awaited.flatMap(({ id, api, live }) => (live ? [{ id, api, object: live }] : []));
  return [...staying, ...removals].filter(({ object }) => rulesOf(object).task && !isFinishedTask(object));
}

/** What exists of the release and its input. What a terminating Namespace or CRD holds is as good as gone. */
function existingObjects({ namesakes, members }: Snapshot): Map<string, Live> {
  const all = [...namesakes, ...members];
  const terminating = all.filter(({ object }) => isTerminating(object));
  const lasting = all.filter(({ id }) => !terminating.some((holder) => holds(holder, id)));
  return new Map(lasting.map((live) => [identityKey(live.id), live]));
}

/** By the time of the prune, the input's CRD may no longer serve the version at which an instance was listed. */
function atLastingVersion(live: Live, defined: readonly ApiResource[]): Live {
  const versions = defined.filter((api) => kindKey(api) === kindKey(live.id));
  const api = versions.find(({ version }) => version === live.api.version) ?? versions[0];
  return api ? { ...live, api } : live;
}
