import * as v from 'valibot';
import { checked, text, texts } from '../commands/option-types.ts';
import { SCHEMAS } from '../commands/options.ts';
import type { Fields } from '../resource/object.ts';
import { DURATION_EXAMPLES, parseDuration } from '../util/duration.ts';

// The keys of davit.yaml. Those that are options of the library come from the schema of `deploy`.

/** Consent to delete belongs to one run, and to the person who starts it. */
export const CONSENT_OPTIONS = [
  'allowDelete',
  'allowMassPrune',
  'allowMissing',
  'adopt',
  'pruneFirst',
  'runDeleteHooks',
  'all',
];
/** These are not data, describe one run, or come from a cluster's entry. */
const OTHER_OPTIONS = [
  'context',
  'signal',
  'onEvent',
  'confirm',
  'approve',
  'stdin',
  'objects',
  'plan',
  'only',
  'except',
];

const MAP = 'a map';
const NAME = /^[a-z\d]([-\w.]{0,61}[a-z\d])?$/i;

function described<Value>(
  schema: v.GenericSchema<Value>,
  description: string,
): v.OptionalSchema<v.GenericSchema<Value>, undefined> {
  return v.optional(v.pipe(schema, v.description(description)));
}

/** Defaults are left out, since they would override what an earlier level has set. */
const options: v.ObjectEntries = {
  ...Object.fromEntries(
    Object.entries<v.GenericSchema>(SCHEMAS.deploy.entries)
      .filter(([key]) => ![...CONSENT_OPTIONS, ...OTHER_OPTIONS].includes(key))
      .map(([key, schema]) => [
        key,
        v.optional((schema as Partial<v.OptionalSchema<v.GenericSchema, unknown>>).wrapped ?? schema),
      ]),
  ),
  namespace: described(text, "the release's namespace; a template over the bindings, environment and cluster"),
};

const name = checked(text, (given) =>
  NAME.test(given)
    ? undefined
    : `"${given}" is not a valid name. Use up to 63 letters, digits, hyphens, dots and underscores.`,
);
const WAVES = 'a list of lists of clusters, such as [[eu], [us, ap]]';
const duration = v.pipe(
  v.string(DURATION_EXAMPLES),
  v.check((given) => parseDuration(given) !== undefined, `soak must be ${DURATION_EXAMPLES}.`),
);

/** The keys that each section's entries have besides the library's options. */
export const OWN_KEYS = {
  releases: {
    needs: described(texts, 'the releases that must have been deployed to the same cluster first'),
  },
  clusters: {
    context: described(text, "a context of the kubeconfig (default: the one for server, or else the cluster's name)"),
    server: described(text, "the API server's address, which the context must have"),
    id: described(text, 'the uid that the Namespace kube-system must have'),
  },
  environments: {
    waves: v.pipe(
      v.array(v.array(v.string(WAVES), WAVES), WAVES),
      v.description('the clusters, in the order in which they are deployed to'),
    ),
    releases: described(texts, "the environment's releases (default: all)"),
    soak: described(duration, 'how long to watch the workloads after a wave, such as 5m'),
    check: described(texts, 'a program and its arguments, which must succeed for each cluster after a wave'),
  },
};

export type Section = keyof typeof OWN_KEYS;

function section<Entries extends v.ObjectEntries>(
  entries: Entries,
): v.RecordSchema<typeof name, v.ObjectSchema<Entries, string>, string> {
  return v.record(name, v.object({ ...options, ...entries }, MAP), MAP);
}

export const PROJECT_SCHEMA = v.object(
  {
    name: described(name, 'tells this project from others that have an environment of the same name on a cluster'),
    releases: section(OWN_KEYS.releases),
    clusters: section(OWN_KEYS.clusters),
    environments: section(OWN_KEYS.environments),
  },
  MAP,
);

/** A project file's content. Each entry also has any of the library's options. */
export type ProjectContent = v.InferOutput<typeof PROJECT_SCHEMA>;

export function keysOf(sectionName: Section): string[] {
  return Object.keys({ ...options, ...OWN_KEYS[sectionName] });
}

/** Returns the library's options among the keys of an entry. */
export function optionsIn(entry: object): Fields {
  return Object.fromEntries(Object.entries(entry).filter(([key]) => Object.hasOwn(options, key)));
}
