import { mapReportingAll } from '../../errors.ts';
import { CRD, crdNameOf } from '../../kinds/custom-resource-definition.ts';
import { targetOfAutoscaler } from '../../kinds/horizontal-pod-autoscaler.ts';
import { DEFAULT_GLOBAL_TIMEOUT_SECONDS, isCustom, rulesOf, timeoutOf } from '../../kinds/index.ts';
import { PHASE } from '../../kinds/kind.ts';
import { withOutline } from '../../ownership/outline.ts';
import type { Settings } from '../../resource/annotations.ts';
import { withoutPaths } from '../../resource/field-paths.ts';
import { type ApiResource, coreApi, type Identity, identityKey, kindKey } from '../../resource/identity.ts';
import { type KubeObject, valueAt, withValueAt } from '../../resource/object.ts';
import { withMarks, withoutMarks } from '../../resource/ownership-marks.ts';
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

/** The names of the CRDs among these objects. */
export function crdNamesAmong(objects: readonly { readonly id: Identity }[]): Set<string> {
  return new Set(objects.filter(({ id }) => kindKey(id) === CRD).map(({ id }) => id.name));
}

export function timingOf(
  { body, api, settings }: { body: KubeObject; api: ApiResource; settings: Settings },
  crds: ReadonlySet<string>,
  { globalTimeoutSeconds }: Policy,
): Timing {
  const rules = rulesOf(body);
  // Where the CRD is, the operator probably is too, and the instances need it running.
  const isOwn = isPendingApi(api) || (isCustom(api) && crds.has(crdNameOf(api)));
  const runsAgain = rules.task && (rules.task.runsEveryDeploy || settings.method === 'replace-force');
  const phase = isOwn ? PHASE.ownCustomResources : settings.isPredeployed === false ? PHASE.workloads : rules.phase;
  return {
    phase: settings.phase ?? phase,
    isTask: rules.task !== undefined,
    isRecurring: runsAgain || body.metadata.generateName !== undefined,
    timeoutSeconds: timeoutOf(body, settings, globalTimeoutSeconds),
  };
}

export function isEarly({ phase }: Timing): boolean {
  return phase < PHASE.workloads;
}

/** A step for each resource, in the order of their phases. `autoscalers` are those that will exist after the run. */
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
    refuseUnmeetableRollout(resource);
    const key = identityKey(resource.id);
    const [live, isAutoscaled] = [existing.get(key), autoscaled.has(key)];
    const full = withServiceAccountAlias(resource.body);
    const own = isAutoscaled ? withValueAt(full, REPLICAS, undefined) : full;
    const body = withoutNulls(
      withMarks(own, resource.id, policy.release, withoutPaths(own, resource.settings.ignoredFields)),
    );
    const earlierRun = live ? undefined : earlierRunOf({ ...resource, body }, finishedJobs);
    const change = earlierRun ? { ...UNCHANGED, earlierRun } : changeFor({ ...resource, body }, live, policy);
    // The count is not in the digest, as it is sent only to a new workload.
    const count = change.action === 'recreate' ? live?.object : change.action === 'create' ? full : undefined;
    const counted = isAutoscaled && count ? withReplicasOf(count, body) : body;
    const sent =
      change.write === 'none' || change.write === 'metadata'
        ? counted
        : withOutline(withSpecDigest({ ...resource, body: counted }));
    const when = waitUntil(resource, timing.phase, { lastPhase, lastBarrier }, policy);
    // V8 is many times slower if a literal starts with a spread, and then gains more fields.
    return { live: live?.object, isAutoscaled, waitUntil: when, ...resource, ...change, ...timing, body: sent };
  });
}

/** The step of an awaited kind, now that the server has that kind. */
export function stepOnceServed(step: Step, api: ApiResource, policy: Policy): Step {
  const resource = resolveManifest({ ...step, body: withoutMarks(step.body) }, api, policy);
  const digested = withoutPaths(resource.body, step.settings.ignoredFields);
  return {
    ...step,
    id: resource.id,
    api,
    body: withOutline(withMarks(resource.body, resource.id, policy.release, digested)),
  };
}

/** `--create-namespace` makes a namespace that is no member, so that no later deploy finds it missing from the input. */
export function namespaceStep({ release: { namespace: name }, globalTimeoutSeconds }: Policy): Step {
  return {
    ...referenceTo(coreApi('Namespace'), '', name),
    body: { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
    source: '--create-namespace',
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

export const REPLICAS = ['spec', 'replicas'];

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
  if (isBarrier || isPrerequisite || rulesOf(body).holdsUpLaterPhases) return 'before-next-phase';
  // An object with a phase of its own starts when all before it is healthy, even if the result is not verified.
  return verifyResult || phase < lastBarrier ? 'at-end' : 'never';
}

function refuseUnmeetableRollout(resource: Resource): void {
  const isRecreated = valueAt(resource.body, 'spec', 'strategy', 'type') === 'Recreate';
  if (isRecreated && resource.settings.requiredRollout === 'maxUnavailable') {
    throw manifestError(resource, 'a required-rollout of maxUnavailable needs the strategy RollingUpdate.');
  }
}

/** The server fills in each of the two fields from the other, so dropping just the one that davit owns does nothing. */
function withServiceAccountAlias(body: KubeObject): KubeObject {
  const path = rulesOf(body).podTemplatePath;
  const fields = path ? ['serviceAccountName', 'serviceAccount'].map((key) => [...path, 'spec', key]) : [];
  const serviceAccount = fields.map((field) => valueAt(body, ...field)).find(Boolean);
  return serviceAccount ? fields.reduce((result, field) => withValueAt(result, field, serviceAccount), body) : body;
}
