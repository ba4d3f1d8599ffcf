import { mapReportingAll } from '../../errors.ts';
import { CRD, crdNameOf } from '../../kinds/custom-resource-definition.ts';
import { targetOfAutoscaler } from '../../kinds/horizontal-pod-autoscaler.ts';
import { DEFAULT_GLOBAL_TIMEOUT_SECONDS, isCustom, rulesOf, timeoutOf } from '../../kinds/index.ts';
import { PHASE } from '../../kinds/kind.ts';
import { withOutline } from '../../ownership/outline.ts';
import { withoutPaths } from '../../resource/field-paths.ts';
import { type ApiResource, coreApi, type Identity, identityKey, kindKey } from '../../resource/identity.ts';
import { type KubeObject, valueAt, withValueAt } from '../../resource/object.ts';
import { withoutOwnershipMarks, withOwnershipMarks } from '../../resource/ownership-marks.ts';
import {
  type FinishedJobs,
  type LiveObject,
  manifestError,
  referenceTo,
  type Resource,
} from '../../resource/resource.ts';
import { isPendingApi, resolveManifest } from '../desired/resolve-kinds.ts';
import type { Policy, Step, Timing } from '../types.ts';
import { changeFor, UNCHANGED } from './action.ts';
import { earlierRunOf, withSpecDigest } from './job-runs.ts';
import { withoutNulls } from './nulls.ts';

export const NAMESPACE_STEP_SOURCE = '--create-namespace';
export const REPLICAS = ['spec', 'replicas'];

/** Returns the names of the CRDs among these objects. */
export function crdNamesAmong(objects: readonly { readonly id: Identity }[]): Set<string> {
  return new Set(objects.filter(({ id }) => kindKey(id) === CRD).map(({ id }) => id.name));
}

/** Returns an object's phase and timeout. `crds` has the names of the CRDs that the release itself installs. */
export function timingOf(
  { body, api, settings, chart }: Pick<Resource, 'body' | 'api' | 'settings' | 'chart'>,
  crds: ReadonlySet<string>,
  { globalTimeoutSeconds }: Policy,
): Timing {
  const rules = rulesOf(body);
  // A release that installs a CRD probably installs its operator too, and the custom resources need that running.
  const hasOwnCrd = isPendingApi(api) || (isCustom(api) && crds.has(crdNameOf(api)));
  const runsAgain = rules.task && ((rules.task.runsEveryDeploy && !chart) || settings.method === 'replace-force');
  const phaseOfKind = settings.isPredeployed === false ? PHASE.workloads : rules.phase;
  // Helm waits for no task but a hook, so a chart's other tasks may need everything else to be there.
  const phase = hasOwnCrd || (chart && rules.task) ? PHASE.ownCustomResources : phaseOfKind;
  return {
    phase: settings.phase ?? phase,
    isTask: rules.task !== undefined,
    isRecurring: runsAgain || body.metadata.generateName !== undefined,
    timeoutSeconds: timeoutOf(body, settings, globalTimeoutSeconds),
  };
}

export function isBeforeWorkloads({ phase }: Timing): boolean {
  return phase < PHASE.workloads;
}

/** Returns a step for each resource, sorted by phase. `autoscalers` are those that will exist after the run. */
export function planSteps(
  resources: readonly Resource[],
  existing: ReadonlyMap<string, LiveObject>,
  { autoscalers, finishedJobs }: { autoscalers: readonly KubeObject[]; finishedJobs: FinishedJobs },
  policy: Policy,
): Step[] {
  const crds = crdNamesAmong(resources);
  const autoscaled = new Set(autoscalers.map(targetOfAutoscaler));
  const timed = resources.map((resource) => ({ resource, timing: timingOf(resource, crds, policy) }));
  timed.sort((a, b) => a.timing.phase - b.timing.phase);
  const lastPhase = timed.at(-1)?.timing.phase ?? 0;
  const lastBarrier =
    timed.findLast(({ resource }) => resource.settings.phase !== undefined)?.timing.phase ?? -Infinity;

  return mapReportingAll(timed, ({ resource, timing }) => {
    validateRequiredRollout(resource);
    const key = identityKey(resource.id);
    const [live, isAutoscaled] = [existing.get(key), autoscaled.has(key)];
    const template = withServiceAccountAlias(resource.body);
    const managed = isAutoscaled ? withValueAt(template, REPLICAS, undefined) : template;
    const body = withoutNulls(
      withOwnershipMarks(managed, resource.id, policy.release, withoutPaths(managed, resource.settings.ignoredFields)),
    );
    const earlierRun = live ? undefined : earlierRunOf({ ...resource, body }, finishedJobs);
    const change = earlierRun ? { ...UNCHANGED, earlierRun } : changeFor({ ...resource, body }, live, policy);
    // An autoscaled workload's replicas are sent only when it is created or recreated, so they are not in the digest.
    let withReplicas = body;
    if (isAutoscaled && change.action === 'create') withReplicas = withReplicasOf(template, body);
    if (isAutoscaled && change.action === 'recreate' && live) withReplicas = withReplicasOf(live.object, body);
    const sent =
      change.write === 'none' || change.write === 'metadata'
        ? withReplicas
        : withOutline(withSpecDigest({ ...resource, body: withReplicas }));
    const when = waitUntil(resource, timing.phase, { lastPhase, lastBarrier }, policy);
    // V8 is many times slower if a literal starts with a spread, and then gains more fields.
    return { live: live?.object, isAutoscaled, waitUntil: when, ...resource, ...change, ...timing, body: sent };
  });
}

/** Completes the step of a kind that was not installed at planning time, now that the server serves it. */
export function stepForInstalledKind(step: Step, api: ApiResource, policy: Policy): Step {
  const resource = resolveManifest({ ...step, body: withoutOwnershipMarks(step.body) }, api, policy);
  const digested = withoutPaths(resource.body, step.settings.ignoredFields);
  return {
    ...step,
    id: resource.id,
    api,
    body: withOutline(withOwnershipMarks(resource.body, resource.id, policy.release, digested)),
  };
}

/** Returns the step for `--create-namespace`. The Namespace is not a member, so that no later deploy prunes it. */
export function namespaceStep({ release: { namespace: name }, globalTimeoutSeconds }: Policy): Step {
  return {
    ...referenceTo(coreApi('Namespace'), '', name),
    body: { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
    source: NAMESPACE_STEP_SOURCE,
    settings: {},
    action: 'create',
    write: 'apply',
    live: undefined,
    waitUntil: 'at-end',
    isGenerated: false,
    isAutoscaled: false,
    phase: PHASE.definitions,
    timeoutSeconds: globalTimeoutSeconds ?? DEFAULT_GLOBAL_TIMEOUT_SECONDS,
    isTask: false,
    isRecurring: false,
  };
}

export function withReplicasOf<Body extends object>(source: KubeObject, body: Body): Body {
  return withValueAt(body, REPLICAS, valueAt(source, ...REPLICAS));
}

function waitUntil(
  { body, settings }: Resource,
  phase: number,
  { lastPhase, lastBarrier }: { lastPhase: number; lastBarrier: number },
  { verifyResult }: Policy,
): Step['waitUntil'] {
  if (settings.verify === false) return 'never';
  const isBarrier = settings.phase !== undefined && phase < lastPhase;
  const isPrerequisite = phase === PHASE.customResources && settings.rolloutConditions !== undefined;
  if (isBarrier || isPrerequisite || rulesOf(body).blocksLaterPhases) return 'before-next-phase';
  // An object with an explicit phase starts only when all earlier ones are healthy, even if the result is not verified.
  return verifyResult || phase < lastBarrier ? 'at-end' : 'never';
}

function validateRequiredRollout(resource: Resource): void {
  const isRecreated = valueAt(resource.body, 'spec', 'strategy', 'type') === 'Recreate';
  if (isRecreated && resource.settings.requiredRollout === 'maxUnavailable') {
    throw manifestError(resource, 'a required-rollout of maxUnavailable needs the strategy RollingUpdate.');
  }
}

/**
 * Sets both `serviceAccountName` and its alias `serviceAccount`. The server fills in each from the other, so davit has
 * to own both to be able to remove them later.
 */
function withServiceAccountAlias(body: KubeObject): KubeObject {
  const path = rulesOf(body).podTemplatePath;
  const fields = path ? ['serviceAccountName', 'serviceAccount'].map((key) => [...path, 'spec', key]) : [];
  const serviceAccount = fields.map((field) => valueAt(body, ...field)).find(Boolean);
  return serviceAccount ? fields.reduce((result, field) => withValueAt(result, field, serviceAccount), body) : body;
}
