import { InputError } from '../errors.ts';
import { DURATION_EXAMPLES, parseDuration } from '../util/duration.ts';
import { closestMatch } from '../util/text.ts';
import { parsePaths, type PrintedPath } from './field-paths.ts';
import type { Labels } from './object.ts';
import { parseRolloutConditions, ROLLOUT_CONDITIONS_FORM, type RolloutConditions } from './rollout-conditions.ts';

/** The prefix of davit's labels and annotations. It is stored in clusters, so it can't change. */
export const PREFIX = 'davit.dev/';

export const KEEP_ANNOTATION = `${PREFIX}keep`;
export const METHOD_ANNOTATION = `${PREFIX}deploy-method`;
export const IGNORE_FIELDS_ANNOTATION = `${PREFIX}ignore-fields`;
const CONDITIONS_ANNOTATION = `${PREFIX}rollout-conditions`;
const KRANE = 'krane.shopify.io/';

const DEPLOY_METHODS = ['apply', 'replace', 'replace-force', 'create'] as const;
export type DeployMethod = (typeof DEPLOY_METHODS)[number];

/** The settings that an object's annotations give davit. */
export interface Settings {
  readonly method?: DeployMethod;
  readonly phase?: number;
  readonly keep?: boolean;
  readonly ignoreChanges?: boolean;
  /** Fields that davit sets when it creates the object, and leaves to other managers afterwards. */
  readonly ignoredFields?: readonly PrintedPath[];
  /**
   * By default, a workload restarts only for config changes that a running pod can't see. If true, it also restarts for
   * mounted files. If false, it never restarts for config.
   */
  readonly restartsOnConfig?: boolean;
  readonly verify?: boolean;
  readonly timeoutSeconds?: number;
  /** `full`, `none`, `maxUnavailable` or a percentage. */
  readonly requiredRollout?: string;
  readonly skipEndpointValidation?: boolean;
  readonly rolloutConditions?: RolloutConditions;
  /** If false, a custom resource is deployed with the workloads instead of before the tasks. Only its CRD sets this. */
  readonly isPredeployed?: boolean;
}

interface Annotation {
  readonly expected: string;
  /** Parses the annotation's value. Returns undefined if it is invalid. */
  readonly read: (value: string) => Settings | undefined;
}

const MAX_TIMEOUT_SECONDS = 86_400;

function flag(setting: keyof Settings): Annotation {
  return {
    expected: '"true" or "false"',
    read: (value) => (value === 'true' || value === 'false' ? { [setting]: value === 'true' } : undefined),
  };
}

const deployMethod: Annotation = {
  expected: `one of ${DEPLOY_METHODS.join(', ')}`,
  read: (value) => {
    const method = DEPLOY_METHODS.find((name) => name === value);
    return method === undefined ? undefined : { method };
  },
};

const phase: Annotation = {
  expected: 'an integer',
  read: (value) => (/^-?\d{1,9}$/.test(value) ? { phase: Number(value) } : undefined),
};

const timeout: Annotation = {
  expected: `${DURATION_EXAMPLES}, above 0 and at most 24h`,
  read: (value) => {
    const timeoutSeconds = parseDuration(value) ?? 0;
    return timeoutSeconds > 0 && timeoutSeconds <= MAX_TIMEOUT_SECONDS ? { timeoutSeconds } : undefined;
  },
};

const requiredRollout: Annotation = {
  expected: 'full, none, maxUnavailable or a percentage',
  read: (value) => (/^(full|none|maxUnavailable|(100|\d\d?)%)$/.test(value) ? { requiredRollout: value } : undefined),
};

const rolloutConditions: Annotation = {
  expected: ROLLOUT_CONDITIONS_FORM,
  read: (value) => {
    const conditions = parseRolloutConditions(value);
    return conditions === undefined ? undefined : { rolloutConditions: conditions };
  },
};

const ignoreFields: Annotation = {
  expected:
    'a comma-separated list of paths as plan prints them, such as spec.template.spec.containers[web].image. ' +
    'To ignore all of metadata or of its labels or annotations, name the keys',
  read: (value) => {
    // The server stores a Secret's stringData under data.
    const ignoredFields = parsePaths(value.replaceAll(/(^|,)\s*stringData\b/g, '$1data'));
    if (ignoredFields === undefined || ignoredFields.some(coversOwnershipMarks)) return undefined;
    return { ignoredFields };
  },
};

/** Checks whether ignoring this path would also ignore the object's identity or davit's own labels and annotations. */
function coversOwnershipMarks([field, map, key]: PrintedPath): boolean {
  if (field !== 'metadata') return field === 'apiVersion' || field === 'kind';
  return key === undefined ? map !== 'finalizers' && map !== 'ownerReferences' : key.startsWith(PREFIX);
}

/** Defines an annotation whose invalid values are ignored, as they are by krane. */
function lenient(read: (value: string) => Settings | undefined): Annotation {
  return { expected: 'text', read: (value) => read(value) ?? {} };
}

type Annotations = ReadonlyMap<string, Annotation>;

// Later entries win, so davit's own names come after krane's.
const ANNOTATIONS: Annotations = new Map([
  [`${KRANE}deploy-method-override`, deployMethod],
  [`${KRANE}timeout-override`, timeout],
  [`${KRANE}required-rollout`, requiredRollout],
  [`${KRANE}skip-endpoint-validation`, lenient((value) => ({ skipEndpointValidation: value === 'true' }))],
  [METHOD_ANNOTATION, deployMethod],
  [`${PREFIX}phase`, phase],
  [KEEP_ANNOTATION, flag('keep')],
  [`${PREFIX}ignore-changes`, flag('ignoreChanges')],
  [IGNORE_FIELDS_ANNOTATION, ignoreFields],
  [`${PREFIX}restart-on-config`, flag('restartsOnConfig')],
  [`${PREFIX}verify`, flag('verify')],
  [`${PREFIX}timeout`, timeout],
  [`${PREFIX}required-rollout`, requiredRollout],
  [`${PREFIX}skip-endpoint-validation`, flag('skipEndpointValidation')],
  [CONDITIONS_ANNOTATION, rolloutConditions],
]);

/** The annotations on a CRD that configure its custom resources. */
const INSTANCE_ANNOTATIONS: Annotations = new Map([
  [`${KRANE}instance-rollout-conditions`, rolloutConditions],
  [`${KRANE}instance-timeout`, lenient(timeout.read)],
  [`${KRANE}predeployed`, lenient((value) => ({ isPredeployed: value === 'true' }))],
  [CONDITIONS_ANNOTATION, rolloutConditions],
]);

/** Returns the settings from the valid annotations. Invalid ones are ignored, since anyone can edit a live object. */
export function settingsOf(annotations: Labels = {}, known = ANNOTATIONS): Settings {
  const settings: Settings = {};
  for (const [name, { read }] of known) {
    const value = annotations[name];
    if (value !== undefined) Object.assign(settings, read(value));
  }
  return settings;
}

/**
 * Returns the settings that a CRD's annotations give its custom resources. Throws for an invalid value, because
 * ignoring malformed rollout conditions would report any rollout as successful.
 */
export function settingsOfInstances(annotations: Labels = {}): Settings {
  checkValues(annotations, INSTANCE_ANNOTATIONS);
  return settingsOf(annotations, INSTANCE_ANNOTATIONS);
}

/** Throws for an unknown `davit.dev/` annotation or an invalid value, because a mistyped `keep` could lose data. */
export function checkAnnotations(annotations: Labels = {}): void {
  for (const known of [ANNOTATIONS, INSTANCE_ANNOTATIONS]) checkValues(annotations, known);
  const unknown = Object.keys(annotations).find(
    (name) => name.toLowerCase().startsWith(PREFIX) && !ANNOTATIONS.has(name),
  );
  if (unknown === undefined) return;
  const names = [...ANNOTATIONS.keys()].filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  const nearest = closestMatch(unknown.slice(PREFIX.length), names);
  const advice = nearest ? `Did you mean ${PREFIX}${nearest}?` : `Under ${PREFIX} there are: ${names.join(', ')}.`;
  throw new InputError(`unknown annotation ${unknown}. ${advice}`);
}

function checkValues(annotations: Labels, known: Annotations): void {
  for (const [name, value] of Object.entries(annotations)) {
    const annotation = known.get(name);
    if (annotation !== undefined && annotation.read(value) === undefined)
      throw new InputError(`the annotation ${name} must be ${annotation.expected}.`);
  }
}
