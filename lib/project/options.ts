import * as v from 'valibot';
import { optional, text, withFlag } from '../commands/option-types.ts';
import { BINDINGS_OPTION } from '../commands/options.ts';
import { describeIssue } from '../commands/resolve-options.ts';
import type { EnvironmentResult } from '../environment-result.ts';
import { InputError } from '../errors.ts';
import type { Approve } from '../events.ts';
import type { Fields } from '../resource/object.ts';

const NAMES = 'a name, or a list of names';
const names = v.union([v.string(), v.array(v.string())], NAMES);

/** The options that choose a project's targets. */
export const ENVIRONMENT_OPTIONS = {
  env: withFlag(text, { value: 'name', help: 'an environment of davit.yaml, in place of NAMESPACE, CONTEXT and -f' }),
  project: optional(text, 'file', 'with --env, the project file (default: davit.yaml, here or in a folder above)'),
  release: optional<string | readonly string[]>(names, 'names...', "with --env, only these of the project's releases"),
  cluster: optional<string | readonly string[]>(names, 'names...', 'with --env, only these of its clusters'),
  bindings: optional(
    BINDINGS_OPTION,
    'bindings...',
    'values for templates and charts: k=v,k2=v2, a JSON object, or @FILE',
  ),
};

const SCHEMA = v.object(ENVIRONMENT_OPTIONS);
/** The project file has these. */
export const REPLACED_OPTIONS = ['namespace', 'context', 'filenames', 'objects'] as const;

export type EnvironmentChoice = Readonly<v.InferInput<typeof SCHEMA>>;

/** A function's options for a whole environment. They override those of the project file. */
export type EnvironmentOptions<Options> = Omit<Options, (typeof REPLACED_OPTIONS)[number] | 'release' | 'approve'> &
  EnvironmentChoice & {
    /** Is shown the plans of all targets before the first write. Unless it returns true, nothing is written. */
    readonly approve?: Approve<EnvironmentResult>;
  };

/** Splits the options into those that choose the targets, and those that each target gets. */
export function splitOptions(given: object): { choice: EnvironmentChoice; others: Fields } {
  const entries = Object.entries<unknown>(given as Fields).filter(([, value]) => value != null);
  const { output, issues = [] } = v.safeParse(SCHEMA, Object.fromEntries(entries));
  const messages = [
    ...issues.map(describeIssue),
    ...entries.flatMap(([key, value]) => {
      if (REPLACED_OPTIONS.some((replaced) => replaced === key))
        return [`With --env, the project file has the ${key}. Leave that option out.`];
      const isEmpty = (key === 'release' || key === 'cluster') && Array.isArray(value) && value.length === 0;
      return isEmpty ? [`The option ${key} is an empty list. To include everything, leave it out.`] : [];
    }),
  ];
  if (messages.length > 0) throw new InputError(messages.map((message) => ({ message })));
  return {
    choice: output as EnvironmentChoice,
    others: Object.fromEntries(entries.filter(([key]) => !Object.hasOwn(ENVIRONMENT_OPTIONS, key))),
  };
}
