import { InputError } from '../errors.ts';
import { DURATION_EXAMPLES, parseDuration } from './duration.ts';
import { PREFIX } from './marks.ts';
import type { Labels } from './object.ts';

const DEPLOY_METHODS = ['apply', 'replace', 'replace-force', 'create'] as const;
export type DeployMethod = (typeof DEPLOY_METHODS)[number];

/** What an object's annotations ask of davit. */
export interface Settings {
  readonly method?: DeployMethod;
  readonly phase?: number;
  readonly keep?: boolean;
  readonly ignoreChanges?: boolean;
  readonly verify?: boolean;
  readonly timeoutSeconds?: number;
  /** `full`, `none`, `maxUnavailable` or a percentage. */
  readonly requiredRollout?: string;
  readonly skipEndpointValidation?: boolean;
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

export const KEEP_ANNOTATION = `${PREFIX}keep`;
export const METHOD_ANNOTATION = `${PREFIX}deploy-method`;

// Later entries win, so davit's own names come after krane's.
const ANNOTATIONS = new Map<string, Annotation>([
  ['krane.shopify.io/deploy-method-override', deployMethod],
  ['krane.shopify.io/timeout-override', timeout],
  ['krane.shopify.io/required-rollout', requiredRollout],
  [
    'krane.shopify.io/skip-endpoint-validation',
    { expected: 'text', read: (value) => ({ skipEndpointValidation: value === 'true' }) },
  ],
  [METHOD_ANNOTATION, deployMethod],
  [`${PREFIX}phase`, { expected: 'an integer', read: (value) => /^-?\d{1,9}$/.test(value) && { phase: +value } }],
  [KEEP_ANNOTATION, flag('keep')],
  [`${PREFIX}ignore-changes`, flag('ignoreChanges')],
  [`${PREFIX}verify`, flag('verify')],
  [`${PREFIX}timeout`, timeout],
  [`${PREFIX}required-rollout`, requiredRollout],
  [`${PREFIX}skip-endpoint-validation`, flag('skipEndpointValidation')],
]);

/** Reads what it can, and passes over the rest: for live objects, whose annotations anyone may have edited. */
export function settingsOf(annotations: Labels = {}): Settings {
  const settings: Settings = {};
  for (const [name, { read }] of ANNOTATIONS) {
    const value = annotations[name];
    if (value !== undefined) Object.assign(settings, read(value));
  }
  return settings;
}

/** Refuses an unknown name or a bad value in a template, because a mistyped `keep` loses data. */
export function checkAnnotations(annotations: Labels = {}): void {
  for (const [name, value] of Object.entries(annotations)) {
    const annotation = ANNOTATIONS.get(name);
    if (annotation?.read(value) === false) {
      throw new InputError(`the annotation ${name} must be ${annotation.expected}.`);
    }
    if (annotation === undefined && name.toLowerCase().startsWith(PREFIX)) {
      const known = [...ANNOTATIONS.keys()].filter((key) => key.startsWith(PREFIX));
      const names = known.map((key) => key.slice(PREFIX.length)).join(', ');
      throw new InputError(`unknown annotation ${name}. Under ${PREFIX} there are: ${names}.`);
    }
  }
}
