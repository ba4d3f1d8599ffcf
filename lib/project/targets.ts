import { delimiter, dirname, isAbsolute, join } from 'node:path';
import type { DeployOptions } from '../commands/options.ts';
import { InputError, inputErrorAt, mapReportingAll } from '../errors.ts';
import type { Bindings } from '../input/bindings/bindings.ts';
import { isOciReference } from '../input/files.ts';
import { isStream } from '../input/reader.ts';
import type { Fields } from '../resource/object.ts';
import { type Project, suggestionFor } from './file.ts';
import type { EnvironmentChoice } from './options.ts';
import { optionsIn, type ProjectContent } from './schema.ts';

/** One release on one cluster, as the project file describes it. */
export interface TargetEntry {
  readonly cluster: string;
  /** The release's key in the file. */
  readonly key: string;
  readonly wave: number;
  /** The keys of the releases that it needs, directly or through others. */
  readonly needs: readonly string[];
  /** The options of the release, the environment and the cluster, merged in that order. */
  readonly options: Fields;
  readonly bindings: readonly Bindings[];
  /** The template of its namespace, and the line that has it. */
  readonly namespace: { readonly template: string; readonly line: number };
}

export type Environment = ProjectContent['environments'][string];

export function environmentIn({ environments, path }: Project, name: string): Environment {
  const environment = Object.hasOwn(environments, name) ? environments[name] : undefined;
  if (environment) return environment;
  throw inputErrorAt(path, `there is no environment called ${name}. ${suggestionFor(name, Object.keys(environments))}`);
}

/** Returns all the targets of an environment, in the order of its waves. */
export function targetsOf(project: Project, name: string): TargetEntry[] {
  const environment = environmentIn(project, name);
  const keys = Object.keys(project.releases).filter((key) => environment.releases?.includes(key) ?? true);
  if (keys.length === 0) throw inputErrorAt(project.path, 'the project has no releases.');
  const needs = new Map(keys.map((key) => [key, needsOf(project, key)]));
  const pairs = environment.waves.flatMap((clusters, index) =>
    clusters.flatMap((cluster) => keys.map((key) => ({ cluster, key, wave: index + 1 }))),
  );
  return mapReportingAll(pairs, ({ cluster, key, wave }): TargetEntry => {
    const levels = (
      [
        ['releases', key],
        ['environments', name],
        ['clusters', cluster],
      ] as const
    ).map(([section, entry]) => ({
      at: [section, entry],
      options: withPathsFrom(dirname(project.path), optionsIn(project[section][entry] ?? {})),
    }));
    const {
      bindings: _bindings,
      namespace,
      ...options
    } = Object.fromEntries(levels.flatMap((level) => Object.entries(level.options)));
    const lineOf = (option: string): number =>
      project.lineOf([...(levels.findLast((level) => option in level.options)?.at ?? ['releases', key]), option]);
    for (const [option, value] of Object.entries({ namespace, filenames: options.filenames }))
      if (value === undefined)
        throw inputErrorAt(
          `${project.path}:${lineOf(option)}`,
          `the release ${key} has no ${option}, here or in the environment ${name}.`,
        );
    return {
      cluster,
      key,
      wave,
      needs: needs.get(key) ?? [],
      options,
      bindings: levels.flatMap((level) => (level.options.bindings ?? []) as Bindings[]),
      namespace: { template: namespace as string, line: lineOf('namespace') },
    };
  });
}

/** Narrows the targets to those of `--release` and `--cluster`. */
export function selectTargets(
  all: readonly TargetEntry[],
  { env, release, cluster }: EnvironmentChoice,
): TargetEntry[] {
  const matcher = (
    what: string,
    given: string | readonly string[] | undefined,
    known: readonly string[],
  ): ((name: string) => boolean) => {
    const wanted = [given ?? []].flat();
    const unknown = wanted.find((name) => !known.includes(name));
    if (unknown !== undefined)
      throw new InputError(
        `The environment ${env} has no ${what} called ${unknown}. ${suggestionFor(unknown, [...new Set(known)])}`,
      );
    return (name) => wanted.length === 0 || wanted.includes(name);
  };
  const isReleaseWanted = matcher(
    'release',
    release,
    all.map(({ key }) => key),
  );
  const isClusterWanted = matcher(
    'cluster',
    cluster,
    all.map((target) => target.cluster),
  );
  return all.filter((target) => isReleaseWanted(target.key) && isClusterWanted(target.cluster));
}

/** A release has the name of its key, unless it sets `release`. */
export function releaseNameOf({ key, options }: TargetEntry): string {
  return (options.release as string | undefined) ?? key;
}

function needsOf({ releases }: Project, key: string): string[] {
  const needs = new Set(releases[key]?.needs);
  // A Set's iterator also visits what is added meanwhile.
  for (const need of needs) for (const further of releases[need]?.needs ?? []) needs.add(further);
  return [...needs];
}

/** Makes the paths among the options relative to the project file's folder, and drops the options that have no value. */
function withPathsFrom(folder: string, options: Fields): Fields {
  const locate = (path: string): string =>
    isAbsolute(path) || isStream(path) || isOciReference(path) ? path : join(folder, path);
  const { filenames, bindings, partialsDir, kubeconfig } = options as Partial<DeployOptions>;
  const located = {
    ...options,
    filenames: filenames?.map(locate),
    bindings: bindings?.map((word) =>
      typeof word === 'string' && word.startsWith('@') ? `@${locate(word.slice(1))}` : word,
    ),
    partialsDir: partialsDir && locate(partialsDir),
    kubeconfig: kubeconfig?.split(delimiter).map(locate).join(delimiter),
  };
  return Object.fromEntries(Object.entries(located).filter(([, value]) => value !== undefined));
}
