import { InputError, mapReportingAll } from '../errors.ts';
import type { Outcome } from '../events.ts';
import { removePods } from '../execute/prune/delete.ts';
import { runStandaloneWrites, type StandaloneWrite } from '../execute/standalone-writes.ts';
import { timeoutOf } from '../kinds/index.ts';
import type { Client } from '../kube/client.ts';
import { RESTARTED_AT } from '../ownership/hand-edits.ts';
import { type Settings, settingsOf } from '../resource/annotations.ts';
import { type Discovery, type Listing, preferredApis } from '../resource/discovery.ts';
import { type Identity, nameOf } from '../resource/identity.ts';
import { isTerminating, type Labels, valueAt, withValueAt } from '../resource/object.ts';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { liveObject, type LiveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { outdatedPods } from '../rollout/outdated-pods.ts';
import type { Session } from '../session.ts';
import { closestMatch } from '../util/text.ts';
import type { ParsedOptions, RestartOptions } from './options.ts';
import { labelsOf, parseOptions } from './resolve-options.ts';
import { discoverFor, previewOfWrites, runStandalone, type StandalonePlan, verifyOptionsOf } from './standalone.ts';

/** Replaces the pods of Deployments, StatefulSets and DaemonSets, and waits for the new ones. */
export async function restart(given: RestartOptions): Promise<Outcome> {
  const options = parseOptions('restart', given);
  const named = namedWorkloadsOf(options);
  return runStandalone(options, async (session) => {
    const found = await findWorkloads(session, options, labelsOf(options.selector));
    return planRestart(session, options, found, chooseWorkloads(found.workloads, named));
  });
}

/** The workloads that a restart can choose from, and the lists that they came from. */
export interface FoundWorkloads {
  readonly discovery: Discovery;
  readonly listings: readonly Listing[];
  readonly labels: Labels;
  readonly workloads: readonly LiveObject[];
}

type WorkloadName = Pick<Identity, 'kind' | 'name'>;

export function namedWorkloadsOf({
  deployments,
  statefulsets,
  daemonsets,
  selector,
}: ParsedOptions<'restart'>): WorkloadName[] {
  const names = { Deployment: deployments, StatefulSet: statefulsets, DaemonSet: daemonsets };
  const named = RESTARTABLE_KINDS.flatMap((kind) => names[kind].map((name) => ({ kind, name })));
  if (named.length > 0 && selector !== undefined) throw new InputError('Give either names or --selector, not both.');
  return named;
}

export async function findWorkloads(
  session: Session,
  options: ParsedOptions<'restart'>,
  labels: Labels,
): Promise<FoundWorkloads> {
  const { namespace } = options;
  const named = namedWorkloadsOf(options);
  const kinds = RESTARTABLE_KINDS.filter((kind) => named.length === 0 || named.some((each) => each.kind === kind));
  const discovery = await discoverFor(session, namespace);
  const listings = await listWorkloads(session.client, discovery, { kinds, namespace, labels });
  const all = listings.flatMap(({ api, items }) => items.map((object) => liveObject(api, object)));
  return { discovery, listings, labels, workloads: all.filter(({ object }) => !isTerminating(object)) };
}

/** Plans the restart of these workloads. Throws unless all of them can restart. */
export function planRestart(
  session: Session,
  options: ParsedOptions<'restart'>,
  found: FoundWorkloads,
  chosen: readonly LiveObject[],
): StandalonePlan {
  const { discovery, labels, listings } = found;
  const restarts = mapReportingAll(chosen, (live) => restartOf(live, options.globalTimeoutSeconds));
  const sources = { discovery, shared: labels, listings, expected: restarts.map(({ object }) => object) };
  return {
    preview: previewOfWrites(options.namespace, restarts, 'update', 'to restart its pods'),
    deletions: restarts
      .filter(({ deletesPods }) => deletesPods)
      .map(({ id }) => `delete all pods of ${nameOf(id)} at once`),
    apply: () => runStandaloneWrites(session, restarts.map(restartWrite), { ...sources, ...verifyOptionsOf(options) }),
  };
}

function listWorkloads(
  client: Client,
  discovery: Discovery,
  { kinds, namespace, labels }: { kinds: readonly string[]; namespace: string; labels: Labels },
): Promise<Listing[]> {
  const apis = preferredApis(discovery).filter(({ group, kind }) => group === 'apps' && kinds.includes(kind));
  const labelSelector = formatSelector(labels) || undefined;
  return Promise.all(
    apis.map(async (api) => ({ api, namespace, ...(await client.list({ api, namespace, labelSelector })) })),
  );
}

const RESTARTABLE_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;
const OPT_IN = 'shipit.shopify.io/restart';

interface Restart extends LiveObject {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  /** True for the update strategy OnDelete, where the controller replaces a pod only once it is deleted. */
  readonly deletesPods: boolean;
}

/** Picks the workloads that are `named`, or without names those that have opted in. Throws if one is missing. */
export function chooseWorkloads(workloads: readonly LiveObject[], named: readonly WorkloadName[]): LiveObject[] {
  const chosen =
    named.length > 0
      ? [...new Set(mapReportingAll(named, (id) => findNamed(workloads, id)))]
      : workloads.filter(hasOptedIn);
  if (chosen.length > 0) return chosen;
  const advice = 'Name some with --deployments, --statefulsets or --daemonsets.';
  throw new InputError(`Found no workload with the annotation ${OPT_IN}. ${advice}`);
}

export function hasOptedIn({ object }: LiveObject): boolean {
  return object.metadata.annotations?.[OPT_IN] !== undefined;
}

function findNamed(workloads: readonly LiveObject[], { kind, name }: { kind: string; name: string }): LiveObject {
  const ofKind = workloads.filter(({ id }) => id.kind === kind);
  const found = ofKind.find(({ id }) => id.name === name);
  if (found) return found;
  const problem = `There is no ${nameOf({ kind, name })}.`;
  if (name.includes(',')) throw new InputError(`${problem} Put spaces between names, not commas.`);
  const closest = closestMatch(
    name,
    ofKind.map(({ id }) => id.name),
  );
  throw new InputError(closest ? `${problem} Did you mean ${closest}?` : problem);
}

function restartOf(live: LiveObject, globalTimeoutSeconds: number | undefined): Restart {
  const { id, object } = live;
  const deletesPods = valueAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete';
  if (valueAt(object, 'spec', 'paused'))
    throw new InputError(`${nameOf(id)} is paused, so it can't restart. Resume it first.`);
  if (deletesPods && id.kind === 'DaemonSet') {
    throw new InputError(
      `${nameOf(id)} is updated only OnDelete, so it can't restart. Delete its pods, a node at a time.`,
    );
  }
  const settings = { ...settingsOf(object.metadata.annotations), ...(deletesPods && { requiredRollout: 'full' }) };
  return { ...live, settings, deletesPods, timeoutSeconds: timeoutOf(object, settings, globalTimeoutSeconds) };
}

const STAMP_PATH = ['spec', 'template', 'metadata', 'annotations', RESTARTED_AT];
/** A separate field manager. If davit owned the stamp, the next deploy would remove it, and restart the pods again. */
const RESTARTER = { fieldManager: `${FIELD_MANAGER}-restart` };

function restartWrite(workload: Restart): StandaloneWrite {
  const { id, api, timeoutSeconds, deletesPods } = workload;
  // The stamp has milliseconds, so that a second restart within the same second changes it too.
  const patch = withValueAt({ metadata: { uid: workload.object.metadata.uid } }, STAMP_PATH, new Date().toISOString());
  return {
    ...workload,
    action: 'restart',
    found: workload.object,
    async write(context) {
      const object = await context.client.patch(workload, patch, RESTARTER);
      const waitOptions = { timeoutSeconds, signal: context.signal };
      if (deletesPods)
        await removePods(context, await outdatedPods(context.informers, { id, api, object }, waitOptions));
      return object;
    },
  };
}
