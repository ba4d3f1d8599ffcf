import { InputError, mapReportingAll } from '../errors.ts';
import type { Outcome } from '../events.ts';
import { removePods } from '../execute/prune/delete.ts';
import { runStandaloneWrites, type StandaloneWrite } from '../execute/standalone-writes.ts';
import { timeoutOf } from '../kinds/index.ts';
import type { Client } from '../kube/client.ts';
import { RESTARTED_AT } from '../ownership/hand-edits.ts';
import { withSession } from '../pipeline/connect.ts';
import { askApproval, confirmDeletions } from '../pipeline/gates.ts';
import { announcingEnd } from '../pipeline/reporting.ts';
import { type Settings, settingsOf } from '../resource/annotations.ts';
import { type Discovery, type Listing, preferredApis } from '../resource/discovery.ts';
import { nameOf } from '../resource/identity.ts';
import { isTerminating, type Labels, valueAt, withValueAt } from '../resource/object.ts';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { liveObject, type LiveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { outdatedPods } from '../rollout/outdated-pods.ts';
import { closestMatch } from '../util/text.ts';
import type { RestartOptions } from './options.ts';
import { labelsOf, parseOptions } from './resolve-options.ts';
import { discoverFor, previewOfWrites, verifyOptionsOf } from './standalone.ts';

/** Replaces the pods of Deployments, StatefulSets and DaemonSets, and waits for the new ones. */
export async function restart(given: RestartOptions): Promise<Outcome> {
  const options = parseOptions('restart', given);
  const { namespace, deployments, statefulsets, daemonsets, selector } = options;
  const names = { Deployment: deployments, StatefulSet: statefulsets, DaemonSet: daemonsets };
  const named = RESTARTABLE_KINDS.flatMap((kind) => names[kind].map((name) => ({ kind, name })));
  if (named.length > 0 && selector !== undefined) throw new InputError('Give either names or --selector, not both.');
  const labels = labelsOf(selector);
  const kinds = RESTARTABLE_KINDS.filter((kind) => named.length === 0 || names[kind].length > 0);

  return withSession(options, '', (session) =>
    announcingEnd(session.emit, async () => {
      const discovery = await discoverFor(session, namespace);
      const listings = await listWorkloads(session.client, discovery, { kinds, namespace, labels });
      const workloads = listings.flatMap(({ api, items }) => items.map((object) => liveObject(api, object)));
      const restarts = planRestarts(workloads, named, options.globalTimeoutSeconds);
      const withPodsDeleted = restarts.filter(({ deletesPods }) => deletesPods);
      await askApproval(
        options.approve,
        previewOfWrites(namespace, restarts, 'update', 'to restart its pods'),
        session.signal,
      );
      const deletions = withPodsDeleted.map(({ id }) => `delete all pods of ${nameOf(id)} at once`);
      await confirmDeletions(options.confirm, deletions, session.signal);
      const sources = { discovery, shared: labels, listings, expected: restarts.map(({ object }) => object) };
      return runStandaloneWrites(session, restarts.map(restartWrite), { ...sources, ...verifyOptionsOf(options) });
    }),
  );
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

/** Picks the workloads that are `named`, or without names those that have opted in. Throws unless all can restart. */
function planRestarts(
  workloads: readonly LiveObject[],
  named: readonly { readonly kind: string; readonly name: string }[],
  globalTimeoutSeconds: number | undefined,
): Restart[] {
  const present = workloads.filter(({ object }) => !isTerminating(object));
  const chosen =
    named.length > 0
      ? new Set(mapReportingAll(named, (id) => findNamed(present, id)))
      : new Set(present.filter(({ object }) => object.metadata.annotations?.[OPT_IN] !== undefined));
  if (chosen.size === 0) {
    const advice = 'Name some with --deployments, --statefulsets or --daemonsets.';
    throw new InputError(`Found no workload with the annotation ${OPT_IN}. ${advice}`);
  }
  return mapReportingAll([...chosen], (live) => restartOf(live, globalTimeoutSeconds));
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
