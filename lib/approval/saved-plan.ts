import { writeFileSync } from 'node:fs';
import * as v from 'valibot';
import { GuardError, inputErrorAt, messageOf } from '../errors.ts';
import type { RandomInputs } from '../input/templating.ts';
import { readText } from '../input/text.ts';
import type { Client } from '../kube/client.ts';
import { readNamespace } from '../observe/release-state.ts';
import type { ReleaseId } from '../resource/ownership-marks.ts';
import type { PinnedChanges } from './changes.ts';

/** The file of `plan --out`. Every later release of davit must be able to read each format that one has written. */
export const SAVED_PLAN_FORMAT = 1;

export interface SavedPlan extends PinnedChanges {
  readonly format: typeof SAVED_PLAN_FORMAT;
  readonly cluster: ClusterIdentity;
  readonly release: ReleaseId;
  /** The random parts of the input, which `deploy --plan` renders with again. */
  readonly random: RandomInputs;
  /** What the planner could not check, and so could not approve. */
  readonly unchecked: readonly string[];
}

/** A uid is missing if the user may not read that Namespace, or it doesn't exist yet. */
export interface ClusterIdentity {
  readonly server: string;
  readonly kubeSystemUid?: string;
  readonly namespaceUid?: string;
}

const id = v.object({ group: v.string(), kind: v.string(), namespace: v.string(), name: v.string() });
const diff = v.array(v.object({ path: v.string(), before: v.optional(v.unknown()), after: v.optional(v.unknown()) }));

const ANY_FORMAT = v.pipe(v.string(), v.parseJson(), v.looseObject({ format: v.number() }));
const SAVED_PLAN: v.GenericSchema<SavedPlan> = v.object({
  format: v.literal(SAVED_PLAN_FORMAT),
  cluster: v.object({
    server: v.string(),
    kubeSystemUid: v.optional(v.string()),
    namespaceUid: v.optional(v.string()),
  }),
  release: v.object({ namespace: v.string(), name: v.string() }),
  random: v.object({ deploymentId: v.string(), generatedNames: v.array(v.string()) }),
  writes: v.array(
    v.object({
      id,
      action: v.picklist(['create', 'update', 'adopt', 'recreate']),
      hook: v.optional(v.string()),
      adoption: v.optional(v.string()),
      template: v.string(),
      diff,
      mayBeUnchanged: v.optional(v.boolean()),
    }),
  ),
  removals: v.array(
    v.object({ id, uid: v.string(), fate: v.picklist(['prune', 'let-go', 'waiting']), reason: v.string(), diff }),
  ),
  unchecked: v.array(v.string()),
});

/** The file of `plan --env NAME --out`. It has a plan for each target, by the target's name. */
export interface SavedEnvironmentPlan {
  readonly format: typeof SAVED_PLAN_FORMAT;
  readonly environment: string;
  readonly targets: Readonly<Record<string, SavedPlan>>;
}

const SAVED_FILE = v.union([
  SAVED_PLAN,
  v.object({
    format: v.literal(SAVED_PLAN_FORMAT),
    environment: v.string(),
    targets: v.record(v.string(), SAVED_PLAN),
  }),
]);

export function writeSavedPlan(path: string, plan: SavedPlan | SavedEnvironmentPlan): void {
  // The schema drops what is not part of the format.
  const saved = v.parse(SAVED_FILE, plan);
  try {
    writeFileSync(path, `${JSON.stringify(saved, null, 2)}\n`);
  } catch (error) {
    throw inputErrorAt(path, `the plan can't be written: ${messageOf(error)}`);
  }
}

export function readSavedPlan(path: string): SavedPlan {
  const saved = readSavedFile(path);
  if ('targets' in saved)
    throw inputErrorAt(path, `this plan is for a whole environment. Pass --env ${saved.environment}.`);
  return saved;
}

export function readSavedEnvironmentPlan(path: string, environment: string): SavedEnvironmentPlan {
  const saved = readSavedFile(path);
  if ('targets' in saved && saved.environment === environment) return saved;
  const what = 'targets' in saved ? `the environment ${saved.environment}` : 'one release, without --env';
  throw new GuardError(`The plan in ${path} was made for ${what}, so nothing was changed.`);
}

function readSavedFile(path: string): SavedPlan | SavedEnvironmentPlan {
  const json = v.safeParse(ANY_FORMAT, readText(path));
  if (json.success && json.output.format > SAVED_PLAN_FORMAT) {
    throw inputErrorAt(
      path,
      `this plan has format ${json.output.format}, and this davit reads up to ${SAVED_PLAN_FORMAT}. Upgrade davit.`,
    );
  }
  const { success, output } = v.safeParse(SAVED_FILE, json.output);
  if (!success)
    throw inputErrorAt(path, 'this is not a saved plan, or it is damaged. Save one with `davit plan … --out FILE`.');
  return output;
}

export async function identifyCluster(client: Client, namespace: string): Promise<ClusterIdentity> {
  const namespaces = await Promise.all(['kube-system', namespace].map((name) => readNamespace(client, name)));
  const [kubeSystemUid, namespaceUid] = namespaces.map((found) =>
    typeof found === 'string' ? undefined : found.metadata.uid,
  );
  return { server: client.transport.server, kubeSystemUid, namespaceUid };
}

/** Compares by a uid where both sides have it, since one cluster can have several addresses, and the reverse. */
export function isSameCluster(planned: ClusterIdentity, current: ClusterIdentity): boolean {
  const key = (['kubeSystemUid', 'namespaceUid'] as const).find((uid) => planned[uid] && current[uid]) ?? 'server';
  return planned[key] === current[key];
}
