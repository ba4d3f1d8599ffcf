import { InputError } from '../errors.ts';
import { DURATION_EXAMPLES, parseDuration } from '../util/duration.ts';
import { closestMatch } from '../util/text.ts';
import { parsePaths, type PrintedPath } from './field-paths.ts';
import type { Labels } from './object.ts';
import { parseRolloutConditions, ROLLOUT_CONDITIONS_FORM, type RolloutConditions } from './rollout-conditions.ts';

/** The prefix of davit's labels and annotations. It is stored in clusters, so it can't change. */
export const PREFIX = 'davit.dev/';

const DEPLOY_METHODS = ['apply', 'replace', 'replace-force', 'create'] as const;
export type DeployMethod = (typeof DEPLOY_METHODS)[number];

/** What an object's annotations ask of davit. */
export interface Settings {
  readonly method?: DeployMethod;
  readonly phase?: number;
  readonly keep?: boolean;
  readonly ignoreChanges?: boolean;
  /** Fields that are someone else's once the object exists. */
  readonly ignoredFields?: readonly PrintedPath[];
  /** If absent, a workload restarts for the values that a running pod can't see change. If true, for mounted ones too. */
  readonly restartsOnConfig?: boolean;
  readonly verify?: boolean;
  readonly timeoutSeconds?: number;
  /** `full`, `none`, `maxUnavailable` or a percentage. */
  readonly requiredRollout?: string;
  readonly skipEndpointValidation?: boolean;
  readonly rolloutConditions?: RolloutConditions;
  /** If false, a custom resource goes with the workloads, and not before the tasks. Only its CRD can say so. */
  readonly isPredeployed?: boolean;
}

interface Annotation {
  readonly expected: string;
  /** The settings that the value stands for, or false if it is no valid value. */
  readonly read: (value: string) => Settings | false;
}

const MAX_TIMEOUT_SECONDS = 86_400;

function flag(setting: keyof Settings): Annotation {
  return {
    expected: '"true" or "false"',
    read: (value) => (value === 'true' || value === 'false') && { [setting]: value === 'true' },
  };
}

const deployMethod: Annotation = {
  expected: `one of ${DEPLOY_METHODS.join(', ')}`,
  read: (value) => {
    const method = DEPLOY_METHODS.find((name) => name === value);
    return method !== undefined && { method };
  },
};

const timeout: Annotation = {
  expected: `${DURATION_EXAMPLES}, above 0 and at most 24h`,
  read: (value) => {
    const timeoutSeconds = parseDuration(value) ?? 0;
    return timeoutSeconds > 0 && timeoutSeconds <= MAX_TIMEOUT_SECONDS && { timeoutSeconds };
  },
};

const requiredRollout: Annotation = {
  expected: 'full, none, maxUnavailable or a percentage',
  read: (value) => /^(full|none|maxUnavailable|(100|\d\d?)%)$/.test(value) && { requiredRollout: value },
};

const rolloutConditions: Annotation = {
  expected: ROLLOUT_CONDITIONS_FORM,
  read: (value) => {
    const conditions = parseRolloutConditions(value);
    return conditions !== undefined && { rolloutConditions: conditions };
  },
};

const ignoreFields: Annotation = {
  expected:
    'a comma-separated list of paths as plan prints them, such as spec.template.spec.containers[web].image. ' +
    'To ignore all of metadata or of its labels or annotations, name the keys',
  read: (value) => {
    // The server stores a Secret's stringData under data.
    const ignoredFields = parsePaths(value.replaceAll(/(^|,)\s*stringData\b/g, '$1data'));
    return ignoredFields !== undefined && !ignoredFields.some(coversOwnershipMarks) && { ignoredFields };
  },
};

function coversOwnershipMarks([field, map, key]: PrintedPath): boolean {
  if (field !== 'metadata') return field === 'apiVersion' || field === 'kind';
  return key === undefined ? map !== 'finalizers' && map !== 'ownerReferences' : key.startsWith(PREFIX);
}

/** Any value will do, as it does for krane. */
function lenient(read: (value: string) => Settings | false): Annotation {
  return { expected: 'text', read: (value) => read(value) || {} };
}

export const KEEP_ANNOTATION = `${PREFIX}keep`;
export const METHOD_ANNOTATION = `${PREFIX}deploy-method`;
export const IGNORE_FIELDS_ANNOTATION = `${PREFIX}ignore-fields`;
const CONDITIONS_ANNOTATION = `${PREFIX}rollout-conditions`;
const KRANE = 'krane.shopify.io/';

type Annotations = ReadonlyMap<string, Annotation>;

// Later entries win, so davit's own names come after krane's.
const ANNOTATIONS: Annotations = new Map([
  [`${KRANE}deploy-method-override`, deployMethod],
  [`${KRANE}timeout-override`, timeout],
  [`${KRANE}required-rollout`, requiredRollout],
  [`${KRANE}skip-endpoint-validation`, lenient((value) => ({ skipEndpointValidation: value === 'true' }))],
  [METHOD_ANNOTATION, deployMethod],
  [`${PREFIX}phase`, { expected: 'an integer', read: (value) => /^-?\d{1,9}$/.test(value) && { phase: +value } }],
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

/** What a CRD says about its instances. */
const INSTANCE_ANNOTATIONS: Annotations = new Map([
  [`${KRANE}instance-rollout-conditions`, rolloutConditions],
  [`${KRANE}instance-timeout`, lenient(timeout.read)],
  [`${KRANE}predeployed`, lenient((value) => ({ isPredeployed: value === 'true' }))],
  [CONDITIONS_ANNOTATION, rolloutConditions],
]);

/** Reads what it can, and passes over the rest: for live objects, whose annotations anyone may have edited. */
export function settingsOf(annotations: Labels = {}, known = ANNOTATIONS): Settings {
  const settings: Settings = {};
  for (const [name, { read }] of known) {
    const value = annotations[name];
    if (value !== undefined) Object.assign(settings, read(value));
  }
  return settings;
}

/** The settings that a CRD with these annotations gives its instances. Malformed conditions would pass anything. */
export function settingsOfInstances(annotations: Labels = {}): Settings {
  checkValues(annotations, INSTANCE_ANNOTATIONS);
  return settingsOf(annotations, INSTANCE_ANNOTATIONS);
}

/** Refuses an unknown name or a bad value in a template, because a mistyped `keep` loses data. */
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
    if (annotation?.read(value) === false)
      throw new InputError(`the annotation ${name} must be ${annotation.expected}.`);
  }
}
