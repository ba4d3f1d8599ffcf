import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { InputError, inputErrorAt, mapReportingAll, messageOf, type Problem } from '../errors.ts';
import type { Warn } from '../events.ts';
import { Budget, LimitError } from '../input/limits.ts';
import { readBytes, readText, withFileErrors } from '../input/text.ts';
import { loadRubyParser, type RubyParser } from './ruby.ts';
import type { Project } from './scope.ts';
import { findSources, type Source, type Sources } from './sources.ts';
import { type ConvertedTemplate, convertTemplate } from './template.ts';

export interface ConversionResult {
  /** The files that were written. */
  readonly files: readonly string[];
  /** What must be converted by hand. Each has a marker in the output, which fails to render. */
  readonly problems: readonly Problem[];
  /** The subfolders with manifests, which krane would not have read. They are relative to either folder. */
  readonly subfolders: readonly string[];
}

/** krane passes over an empty file, and davit refuses one. */
const EMPTY_FILE = '# This file is empty on purpose.\n';

/** Converts a folder of krane's templates. It writes only after it has read and converted everything. */
export async function convertFolder(folder: string, out: string, warn: Warn): Promise<ConversionResult> {
  if (out === '' || (existsSync(out) && withFileErrors(out, () => readdirSync(out)).length > 0)) {
    throw inputErrorAt(out, `is not empty, and davit never overwrites. Name a new folder.`);
  }
  const parse = await loadRubyParser();
  try {
    const budget = new Budget();
    const sources = findSources(folder, budget);
    const templates = convertAll(sources, parse, budget);
    const plain = sources.files.filter(({ role }) => role === 'plain');
    const contents = new Map<Source, string | Buffer>([
      ...[...templates].map(([source, { text }]) => [source, text] as const),
      ...mapReportingAll(plain, (source) => [source, readBytes(source.path, budget)] as const),
    ]);
    const files = write(contents, out);
    for (const warning of warningsOf(sources, templates)) warn(warning);
    return {
      files,
      problems: [...templates.values()].flatMap(({ problems }) => problems),
      subfolders: sources.subfolders,
    };
  } catch (error) {
    throw error instanceof LimitError ? new InputError(error.problems) : error;
  }
}

/** Converts the templates and the partials that they need, again and again until they learn nothing new of each other. */
function convertAll(
  { files, sharedPartials }: Sources,
  parse: RubyParser,
  budget: Budget,
): Map<Source, ConvertedTemplate> {
  const project: Project = { yamlTextArguments: new Set(), calledWithMap: new Set(), budget };
  const factCount = (): number => project.yamlTextArguments.size + project.calledWithMap.size;
  const texts = new Map<Source, string>();
  const convert = (source: Source): [Source, ConvertedTemplate] => {
    const { path, partialName } = source;
    const text = texts.get(source) ?? readText(path, budget);
    texts.set(source, text);
    try {
      return [source, convertTemplate({ path, text, partialName }, parse, project)];
    } catch (error) {
      // The parser runs out of its own stack as a RuntimeError.
      if (!(error instanceof RangeError) && (error as Error).name !== 'RuntimeError') throw error;
      throw inputErrorAt(path, `its Ruby nests too deep to convert.`);
    }
  };
  const own = files.filter(({ role }) => role !== 'plain');
  for (let shared: Source[] = []; ;) {
    const known = factCount();
    const converted = new Map(mapReportingAll([...own, ...shared], convert));
    const called = new Set([...converted.values()].flatMap(({ partials }) => [...partials]));
    const needed = sharedPartials.filter(({ partialName }) => called.has(partialName) || called.has(undefined));
    if (needed.length === shared.length && factCount() === known) return converted;
    shared = needed;
  }
}

function warningsOf({ ignored, subfolders }: Sources, templates: ReadonlyMap<Source, ConvertedTemplate>): string[] {
  const found = new Set([...templates.keys()].map(({ partialName }) => partialName));
  const warnings = [...templates].flatMap(([{ path }, template]) => [
    ...template.warnings,
    ...[...template.partials]
      .filter((name) => name !== undefined && !found.has(name))
      .map(
        (name) =>
          `${path}: the partial ${name} is not in partials/ or ../partials/. If it comes from --partials-dir, convert that folder too.`,
      ),
  ]);
  if (ignored.length > 0) warnings.push(`Left out, because krane doesn't read them: ${ignored.join(', ')}.`);
  if (subfolders.length > 0) {
    warnings.push(
      `krane would not have read these subfolders, and davit does: ${subfolders.join(', ')}. ` +
        'They are converted too. Pass --no-recursive to leave them out of a deploy.',
    );
  }
  return warnings;
}

/** Writes the files with their permissions. A link to another of them stays a link, so that they still share their text. */
function write(contents: ReadonlyMap<Source, string | Buffer>, out: string): string[] {
  const isLink = ({ path }: Source): boolean => lstatSync(path).isSymbolicLink();
  const originals = new Map(
    [...contents.keys()].filter((source) => !isLink(source)).map((source) => [realpathSync(source.path), source]),
  );
  try {
    return [...contents].map(([source, content]) => {
      const path = join(out, source.target);
      const original = isLink(source) ? originals.get(realpathSync(source.path)) : undefined;
      mkdirSync(dirname(path), { recursive: true });
      const isLinked = original?.role === source.role && tryToLink(path, join(out, original.target));
      if (!isLinked)
        writeFileSync(path, /\S/.test(content.toString()) ? content : EMPTY_FILE, {
          flag: 'wx',
          mode: statSync(source.path).mode | 0o600,
        });
      return path;
    });
  } catch (error) {
    throw inputErrorAt(out, `can't be written: ${messageOf(error)}`);
  }
}

/** Returns false if the user may not create links, which is the default on Windows. */
function tryToLink(path: string, original: string): boolean {
  try {
    symlinkSync(relative(dirname(path), original), path);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EPERM') return false;
    throw error;
  }
}
