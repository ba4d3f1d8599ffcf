import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import * as v from 'valibot';
import { combinedError, InputError, inputErrorAt } from '../errors.ts';
import type { Warn } from '../events.ts';
import { PROJECT_FILE } from '../input/files.ts';
import { readText, refuseBlank } from '../input/text.ts';
import { refuseAlteredKeys } from '../input/yaml/altered-keys.ts';
import { keyLinesOf } from '../input/yaml/key-lines.ts';
import { BINDINGS_SCHEMA, SPELLING_SCHEMA } from '../input/yaml/kubectl-schema.ts';
import { fileSource, parseYaml, type YamlDocument, type YamlSource } from '../input/yaml/parse.ts';
import { type Fields, isFields } from '../resource/object.ts';
import { groupBy } from '../util/group-by.ts';
import { closestMatch, summarizeNames } from '../util/text.ts';
import { CONSENT_OPTIONS, keysOf, OWN_KEYS, PROJECT_SCHEMA, type ProjectContent, type Section } from './schema.ts';

/** The keys that lead to a value in the file. */
type Path = readonly (string | number)[];

/** A project file that has been read and checked. */
export interface Project extends ProjectContent {
  readonly path: string;
  readonly lineOf: (path: Path) => number;
}

interface Mistake {
  readonly at: Path;
  readonly message: string;
}

const SECTIONS = Object.keys(OWN_KEYS) as Section[];

/** Reads the project file at `given`, or else the nearest one in the current folder and its parents. */
export function readProject(given: string | undefined, warn: Warn): Project {
  const path = given ?? findProjectFile();
  const text = refuseBlank(readText(path), path);
  const parse = (schema: YamlSource['schema'], report: Warn): YamlDocument[] =>
    parseYaml({ ...fileSource(path, text), schema }, report);
  // A repeated key would silently drop a release or a cluster's pin.
  const [document, second] = parse(BINDINGS_SCHEMA, (message) => refuseRepeatedKey(message, warn));
  if (!isFields(document?.value) || second)
    throw inputErrorAt(
      second?.source ?? path,
      'a project file is one map, with the keys releases, clusters and environments.',
    );
  refuseAlteredKeys(document.alteredKeys);

  const content = withoutEmptyKeys(document.value);
  const { output, issues = [] } = v.safeParse(PROJECT_SCHEMA, content, { abortPipeEarly: true });
  const malformed = [
    ...unknownKeysIn(content),
    ...blankLimitsIn(document.value),
    ...issues.map(mistakeOf),
    ...booleanWordsIn(content, parse(SPELLING_SCHEMA, () => {})[0]?.value, []),
  ];
  const mistakes = malformed.length > 0 ? malformed : brokenReferencesIn(output as ProjectContent);
  const lineOf = keyLinesOf(text);
  if (mistakes.length === 0) return { ...(output as ProjectContent), path, lineOf };
  const problems = mistakes.map(({ at, message }) => ({ file: path, line: lineOf(at), message }));
  throw combinedError([new InputError(problems.sort((a, b) => a.line - b.line))]);
}

export function suggestionFor(word: string, known: readonly string[]): string {
  const closest = closestMatch(word, known);
  return closest ? `Did you mean ${closest}?` : `There are: ${summarizeNames(known, 30) || 'none'}.`;
}

function findProjectFile(): string {
  for (let folder = resolve('.'); ; folder = dirname(folder)) {
    const path = join(folder, PROJECT_FILE);
    // A manifest may have this name too.
    if (existsSync(path) && !/^kind:/m.test(readText(path))) return relative('.', path);
    const misnamed = path.replace(/yaml$/, 'yml');
    if (existsSync(misnamed) && !/^kind:/m.test(readText(misnamed)))
      throw inputErrorAt(
        relative('.', misnamed),
        `the project file must be called ${PROJECT_FILE}. Rename it, or name it with --project.`,
      );
    if (folder === dirname(folder))
      throw new InputError(
        `There is no ${PROJECT_FILE} in this folder or above it. Name one with --project, or write one with davit init.`,
      );
  }
}

function refuseRepeatedKey(message: string, warn: Warn): void {
  const [, source] = /^(.*:\d+): a key is repeated/.exec(message) ?? [];
  if (source) throw inputErrorAt(source, 'this key is repeated in its map. Remove one of the two.');
  warn(message);
}

/** Reads `staging:` with nothing after it as an entry with no keys, and such a key of an entry as absent. */
function withoutEmptyKeys(content: Fields): Fields {
  const mapValues = (map: unknown, transform: (value: unknown) => unknown): unknown =>
    isFields(map) ? Object.fromEntries(Object.entries(map).map(([key, value]) => [key, transform(value)])) : map;
  const sections = SECTIONS.filter((section) => section in content).map((section): [string, unknown] => [
    section,
    mapValues(content[section], (entry) => mapValues(entry ?? {}, (value) => value ?? undefined)),
  ]);
  return { ...content, ...Object.fromEntries(sections) };
}

/** A blank value, as a script leaves for a variable that is not set, must not turn a pin off or select every release. */
function blankLimitsIn(content: Fields): Mistake[] {
  const limits = [
    ['clusters', 'server'],
    ['clusters', 'id'],
    ['environments', 'releases'],
    ['environments', 'soak'],
    ['environments', 'check'],
  ] as const;
  return limits.flatMap(([section, key]) =>
    Object.entries(isFields(content[section]) ? content[section] : {})
      .filter(([, entry]) => isFields(entry) && entry[key] === null)
      .map(([name]) => ({ at: [section, name, key], message: `${key} has no value. Give it one, or remove the key.` })),
  );
}

function unknownKeysIn(content: Fields): Mistake[] {
  const check = (map: unknown, at: Path, known: readonly string[]): Mistake[] => {
    if (Array.isArray(map)) return [{ at, message: `${at.join('.')} must be a map, and not a list.` }];
    const unknown = Object.keys(isFields(map) ? map : {}).filter((key) => !known.includes(key));
    return unknown.map((key) => ({ at: [...at, key], message: explainUnknownKey(key, known) }));
  };
  return [
    ...check(content, [], Object.keys(PROJECT_SCHEMA.entries)),
    ...SECTIONS.flatMap((section) => {
      const entries = content[section];
      if (!isFields(entries)) return check(entries, [section], []);
      return Object.entries(entries).flatMap(([name, entry]) => check(entry, [section, name], keysOf(section)));
    }),
  ];
}

function explainUnknownKey(key: string, known: readonly string[]): string {
  const inCamelCase = key.replaceAll(/[-_]([a-z])/g, (_, letter: string) => letter.toUpperCase());
  if (CONSENT_OPTIONS.includes(inCamelCase))
    return `${key} is consent to delete or take over. That belongs to one run, so give it on the command line.`;
  const section = SECTIONS.find((each) => Object.hasOwn(OWN_KEYS[each], key));
  if (section) return `the key ${key} belongs in an entry of ${section}.`;
  const spelled = [inCamelCase, `${inCamelCase}Seconds`].find((each) => known.includes(each));
  return `unknown key ${key}. ${spelled ? `Did you mean ${spelled}?` : suggestionFor(key, known)}`;
}

function mistakeOf({ type, message, path, input }: v.BaseIssue<unknown>): Mistake {
  const at = (path ?? []).map(({ key }) => key as string | number);
  const subject = at.filter((key) => typeof key === 'string').join('.');
  if (type === 'check') return { at, message };
  return { at, message: input === undefined ? `${subject} is required.` : `${subject} must be ${message}.` };
}

/** A chart takes `no` for false, and a template would print it. So in bindings, only `true` and `false` are booleans. */
function booleanWordsIn(value: unknown, spelling: unknown, at: Path): Mistake[] {
  if (typeof value === 'boolean' && typeof spelling === 'string' && at[2] === 'bindings')
    return [{ at, message: 'YAML reads this binding as a boolean. Write true or false, or put it in quotes.' }];
  if (typeof value !== 'object' || value === null || typeof spelling !== 'object' || spelling === null) return [];
  return Object.entries(value).flatMap(([key, child]) =>
    booleanWordsIn(child, (spelling as Fields)[key], [...at, Array.isArray(value) ? Number(key) : key]),
  );
}

function brokenReferencesIn({ releases, clusters, environments }: ProjectContent): Mistake[] {
  const check = (names: readonly string[], at: Path, what: string, known: object): Mistake[] =>
    names
      .filter((name) => !Object.hasOwn(known, name))
      .map((name) => ({
        at,
        message: `there is no ${what} called ${name}. ${suggestionFor(name, Object.keys(known))}`,
      }));
  return [
    ...Object.entries(releases).flatMap(([name, { needs = [] }]) =>
      check(needs, ['releases', name, 'needs'], 'release', releases),
    ),
    ...cycleIn(releases),
    ...Object.entries(environments).flatMap(([name, { waves, releases: chosen, check: command }]) => {
      const at = (key: string): Path => ['environments', name, key];
      const repeated = [...groupBy(waves.flat(), (cluster) => cluster)].filter(([, all]) => all.length > 1);
      const lists = { waves: waves.some((wave) => wave.length === 0) ? [] : waves, releases: chosen, check: command };
      const empty = Object.entries(lists).filter(([, list]) => list?.length === 0);
      return [
        ...check(waves.flat(), at('waves'), 'cluster', clusters),
        ...check(chosen ?? [], at('releases'), 'release', releases),
        ...repeated.map(([cluster]) => ({ at: at('waves'), message: `the cluster ${cluster} is in the waves twice.` })),
        ...empty.map(([key]) => ({ at: at(key), message: `${key} has an empty list.` })),
      ];
    }),
  ];
}

function cycleIn(releases: ProjectContent['releases']): Mistake[] {
  const finished = new Set<string>();
  const visit = (name: string, trail: readonly string[]): readonly string[] | undefined => {
    if (trail.includes(name)) return [...trail.slice(trail.indexOf(name)), name];
    if (finished.has(name)) return undefined;
    const cycle = firstCycleFrom(releases[name]?.needs ?? [], [...trail, name]);
    finished.add(name);
    return cycle;
  };
  const firstCycleFrom = (names: readonly string[], trail: readonly string[]): readonly string[] | undefined =>
    names.reduce<readonly string[] | undefined>((found, name) => found ?? visit(name, trail), undefined);
  const cycle = firstCycleFrom(Object.keys(releases), []);
  return cycle
    ? [{ at: ['releases', cycle[0] ?? '', 'needs'], message: `needs has a cycle: ${cycle.join(' needs ')}.` }]
    : [];
}
