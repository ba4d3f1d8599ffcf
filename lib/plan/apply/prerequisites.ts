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

/** Checks whether the server may have rejected `step` only because this run has not written `other` yet. */
type ExplainsError = (other: Step, step: Step, error: ApiErrorText) => boolean;

const isForbiddenOrNotFound = ({ status }: ApiErrorText): boolean => status === 403 || status === 404;

const isNamedInError: ExplainsError = (other, step, error) =>
  isForbiddenOrNotFound(error) &&
  [step.id.namespace, ''].includes(other.id.namespace) &&
  error.message.includes(other.id.name);

const limitsTheNamespace: ExplainsError = (other, step, { status }) =>
  status === 403 && other.id.namespace === step.id.namespace;

const isBoundBy: ExplainsError = (other, step, error) =>
  isForbiddenOrNotFound(error) && valueAt(step.body, 'roleRef', 'name') === other.id.name;

const isAdmissionError: ExplainsError = (_other, _step, { message }) =>
  /admission webhook|AdmissionPolicy/.test(message);

const EXPLANATIONS = new Map<string, ExplainsError>([
  [CRD, (other, step) => other.id.name === crdNameOf(step.api)],
  ['Namespace', (other, step, error) => isForbiddenOrNotFound(error) && other.id.name === step.id.namespace],
  ['ServiceAccount', isNamedInError],
  ['PriorityClass.scheduling.k8s.io', isNamedInError],
  ['RuntimeClass.node.k8s.io', isNamedInError],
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
  ].map((kind) => [`${kind}.admissionregistration.k8s.io`, isAdmissionError] as const),
]);

/** Returns the steps that other steps may have to wait for. */
export function possiblePrerequisites(steps: readonly Step[]): Step[] {
  return steps.filter(({ id, action }) => action === 'create' || (action !== 'none' && EXPLANATIONS.has(kindKey(id))));
}

/** Returns the candidates, of the same or an earlier phase, whose write could make the server accept `step`. */
export function prerequisitesFor(step: Step, error: ApiErrorText, candidates: readonly Step[]): Step[] {
  const precedes = (other: Step): boolean =>
    other.phase <= step.phase && identityKey(other.id) !== identityKey(step.id);
  const isRequired = admissionDependencyTest(step, error);
  return candidates.filter(
    (other) => precedes(other) && (isRequired(other) || EXPLANATIONS.get(kindKey(other.id))?.(other, step, error)),
  );
}

/** Returns the candidates that admission requires to exist before `step`, but that are in a later phase. */
export function laterPrerequisitesFor(step: Step, error: ApiErrorText, candidates: readonly Step[]): Step[] {
  const isRequired = admissionDependencyTest(step, error);
  return candidates.filter((other) => other.phase > step.phase && isRequired(other));
}

/** Returns the reason that an admission webhook or policy gave, or undefined if neither rejected the request. */
export function reasonOfAdmission({ message }: ApiErrorText): string | undefined {
  return /(?:admission webhook "[^"]*"|AdmissionPolicy '.*?') denied (?:the )?request:?(.*)/s.exec(message)?.[1];
}

/** Checks whether the text contains this name as a whole word. */
export function mentions(text: string, name: string): boolean {
  return text.split(/[^\w.-]+/).some((word) => word.replace(/\.$/, '') === name);
}

export function isWebhookDown({ message }: ApiErrorText): boolean {
  return /failed calling webhook|conversion webhook .* failed/.test(message);
}

/** Checks whether the steps include a webhook. If so, the run probably deploys the webhook's server too. */
export function installsWebhooks(steps: readonly Step[]): boolean {
  return steps.some(
    ({ id, body }) => id.kind.endsWith('WebhookConfiguration') || valueAt(body, 'spec', 'conversion', 'webhook'),
  );
}

/** Returns the custom resources and tasks that may create a ConfigMap or Secret for `step`, and don't wait for it. */
export function providersFor(step: Step, steps: readonly Step[]): Step[] {
  const waitsForStep = (other: Step): boolean => step.waitUntil === 'before-next-phase' && other.phase > step.phase;
  return steps.filter((other) => (isCustom(other.id) || (other.isTask && !step.isTask)) && !waitsForStep(other));
}

/**
 * Returns a test for whether admission rejected `step` because another new object is missing. The reason is free text,
 * so the test looks for that object's name, or for a complaint about a missing reference.
 */
function admissionDependencyTest(step: Step, error: ApiErrorText): (other: Step) => boolean {
  const reason = reasonOfAdmission(error)?.toLowerCase();
  if (reason === undefined) return () => false;
  const isAboutAbsence = /not found|n[o']t exist|missing|no such|(n[o']t|unable to|failed to) (find|get)/.test(reason);
  const referencedNames = [...toJson(step.body).matchAll(/Ref":\{[^{}]*"name":"([^"]+)"/g)].map(([, name]) => name);
  return ({ id, action }) => {
    if (action !== 'create' || identityKey(id) === identityKey(step.id)) return false;
    const isNamed = mentions(reason, id.name);
    const isKindNamed = reason.includes(id.kind.toLowerCase()) && id.kind !== step.id.kind;
    return (
      (isNamed && isKindNamed) ||
      (isAboutAbsence && (referencedNames.includes(id.name) || (isNamed && id.name !== step.id.name)))
    );
  };
}
