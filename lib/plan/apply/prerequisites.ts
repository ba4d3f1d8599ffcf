import { CRD, crdNameOf } from '../../kinds/custom-resource-definition.ts';
import { isCustom } from '../../kinds/index.ts';
import { identityKey, kindKey } from '../../resource/identity.ts';
import { toJson } from '../../util/json.ts';
import { valueAt } from '../../resource/object.ts';
import type { Step } from '../types.ts';

export interface ApiErrorText {
  readonly status: number;
  readonly message: string;
}

/** Whether the server may have refused `step` only because it doesn't have `other` yet, as this run writes it. */
type Explains = (other: Step, step: Step, refusal: ApiErrorText) => boolean;

const isNotAdmitted = ({ status }: ApiErrorText): boolean => status === 403 || status === 404;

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
  [CRD, (other, step) => other.id.name === crdNameOf(step.api)],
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
  return steps.filter(({ id, action }) => action === 'create' || (action !== 'none' && EXPLANATIONS.has(kindKey(id))));
}

/** Those of `candidates` that could change the server's mind about `step`, and are not written after it. */
export function prerequisitesFor(step: Step, refusal: ApiErrorText, candidates: readonly Step[]): Step[] {
  const precedes = (other: Step): boolean =>
    other.phase <= step.phase && identityKey(other.id) !== identityKey(step.id);
  const isMissed = missedByAdmission(step, refusal);
  return candidates.filter(
    (other) => precedes(other) && (isMissed(other) || EXPLANATIONS.get(kindKey(other.id))?.(other, step, refusal)),
  );
}

/** Those of `candidates` that admission wants to exist before `step`, although their phases come after its own. */
export function laterPrerequisitesFor(step: Step, refusal: ApiErrorText, candidates: readonly Step[]): Step[] {
  const isMissed = missedByAdmission(step, refusal);
  return candidates.filter((other) => other.phase > step.phase && isMissed(other));
}

/** What a webhook or a policy gave as its reason, if the refusal is theirs. */
export function reasonOfAdmission({ message }: ApiErrorText): string | undefined {
  return /(?:admission webhook "[^"]*"|AdmissionPolicy '.*?') denied (?:the )?request:?(.*)/s.exec(message)?.[1];
}

/** A webhook's reason is free text, so this goes by whether it names a new object, or says that a referent is missing. */
function missedByAdmission(step: Step, refusal: ApiErrorText): (other: Step) => boolean {
  const reason = reasonOfAdmission(refusal)?.toLowerCase();
  if (reason === undefined) return () => false;
  const isAboutAbsence = /not found|n[o']t exist|missing|no such|(n[o']t|unable to|failed to) (find|get)/.test(reason);
  const referents = [...toJson(step.body).matchAll(/Ref":\{[^{}]*"name":"([^"]+)"/g)].map(([, name]) => name);
  return ({ id, action }) => {
    if (action !== 'create' || identityKey(id) === identityKey(step.id)) return false;
    const isNamed = mentions(reason, id.name);
    const isTyped = reason.includes(id.kind.toLowerCase()) && id.kind !== step.id.kind;
    return (
      (isNamed && isTyped) || (isAboutAbsence && (referents.includes(id.name) || (isNamed && id.name !== step.id.name)))
    );
  };
}

/** Whether the text has this name as a whole word. */
export function mentions(text: string, name: string): boolean {
  return text.split(/[^\w.-]+/).some((word) => word.replace(/\.$/, '') === name);
}

export function isWebhookDown({ message }: ApiErrorText): boolean {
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
  const isHeldUp = (other: Step): boolean => step.waitUntil === 'before-next-phase' && other.phase > step.phase;
  return steps.filter((other) => (isCustom(other.id) || (other.isTask && !step.isTask)) && !isHeldUp(other));
}
