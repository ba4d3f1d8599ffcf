import { CRD, definitionName } from '../kinds/custom-resource-definition.ts';
import { isCustom } from '../kinds/index.ts';
import { kindKey } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import type { Step } from './plan.ts';

interface Refusal {
  readonly status: number;
  readonly message: string;
}

/** Whether the server may have refused `step` only because it doesn't have `other` yet, as this run writes it. */
type Explains = (other: Step, step: Step, refusal: Refusal) => boolean;

const isNotAdmitted = ({ status }: Refusal): boolean => status === 403 || status === 404;

const isNamedInRefusal: Explains = (other, step, refusal) =>
  isNotAdmitted(refusal) &&
  [step.id.namespace, ''].includes(other.id.namespace) &&
  refusal.message.includes(other.id.name);

const limitsTheNamespace: Explains = (other, step, { status }) =>
  status === 403 && other.id.namespace === step.id.namespace;

const isBoundBy: Explains = (other, step, refusal) =>
  isNotAdmitted(refusal) && valueAt(step.body, 'roleRef', 'name') === other.id.name;

const isAskedByServer: Explains = (_other, _step, { message }) => /admission webhook|AdmissionPolicy/.test(message);

const EXPLANATIONS = new Map<string, Explains>([
  [CRD, (other, step) => other.id.name === definitionName(step.api)],
  ['Namespace', (other, step, refusal) => isNotAdmitted(refusal) && other.id.name === step.id.namespace],
  ['ServiceAccount', isNamedInRefusal],
  ['PriorityClass.scheduling.k8s.io', isNamedInRefusal],
  ['RuntimeClass.node.k8s.io', isNamedInRefusal],
  [
    'StorageClass.storage.k8s.io',
    (_other, step, { status }) => status === 403 && step.id.kind === 'PersistentVolumeClaim',
  ],
  ['Role.rbac.authorization.k8s.io', isBoundBy],
  ['ClusterRole.rbac.authorization.k8s.io', isBoundBy],
  ['ResourceQuota', limitsTheNamespace],
  ['LimitRange', limitsTheNamespace],
  ...[
    'MutatingWebhookConfiguration',
    'ValidatingWebhookConfiguration',
    'ValidatingAdmissionPolicy',
    'ValidatingAdmissionPolicyBinding',
  ].map((kind) => [`${kind}.admissionregistration.k8s.io`, isAskedByServer] as const),
]);

/** The steps that other steps may have to wait for. */
export function possiblePrerequisites(steps: readonly Step[]): Step[] {
  return steps.filter(({ id, action }) => action !== 'none' && EXPLANATIONS.has(kindKey(id)));
}

/** Those of `candidates` that could change the server's mind about `step`, and are not written after it. */
export function prerequisitesFor(step: Step, refusal: Refusal, candidates: readonly Step[]): Step[] {
  const precedes = (other: Step): boolean => other.phase <= step.phase && other.body !== step.body;
  return candidates.filter((other) => precedes(other) && EXPLANATIONS.get(kindKey(other.id))?.(other, step, refusal));
}

export function isWebhookDown({ message }: Refusal): boolean {
  return /failed calling webhook|conversion webhook .* failed/.test(message);
}

/** If so, the run probably has the webhook's server too, and may be what brings it up. */
export function installsWebhooks(steps: readonly Step[]): boolean {
  return steps.some(
    ({ id, body }) => id.kind.endsWith('WebhookConfiguration') || valueAt(body, 'spec', 'conversion', 'webhook'),
  );
}

/** The custom resources and Jobs that may make a ConfigMap or Secret for `step`, and that don't wait for it. */
export function providersFor(step: Step, steps: readonly Step[]): Step[] {
  const isHeldUp = (other: Step): boolean => step.awaited === 'before-next-phase' && other.phase > step.phase;
  return steps.filter((other) => (isCustom(other.id) || (other.isTask && !step.isTask)) && !isHeldUp(other));
}
