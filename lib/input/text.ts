import { readFileSync, statSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { inputErrorAt } from '../errors.ts';
import { type Budget, MIB } from './limits.ts';

const MAX_FILE_MIB = 64;
const UTF_8 = new TextDecoder('utf-8', { fatal: true });

export function checkSize(bytes: number, path: string): void {
  if (bytes > MAX_FILE_MIB * MIB) throw inputErrorAt(path, `is larger than the limit of ${MAX_FILE_MIB} MiB.`);
}

/** Runs a file system call, and turns a system error into an InputError that names the path. */
export function withFileErrors<Result>(path: string, access: () => Result): Result {
  try {
    return access();
  } catch (error) {
    throw asFileError(path, error);
  }
}

export function asFileError(path: string, error: unknown): unknown {
  const reason = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
  return reason === undefined ? error : inputErrorAt(path, `can't be read: ${reason}.`);
}

export function readBytes(path: string, budget?: Budget): Buffer {
  return withFileErrors(path, () => {
    const stats = statSync(path);
    // A pipe or a device has no size to check, and may never end.
    if (!stats.isFile()) throw inputErrorAt(path, `can't be read: it is not a regular file.`);
    checkSize(stats.size, path);
    budget?.spend('bytes', stats.size, path);
    return readFileSync(path);
  });
}

export function decode(bytes: Uint8Array, path: string): string {
  try {
    return UTF_8.decode(bytes);
  } catch {
    throw inputErrorAt(path, `is not UTF-8 text. Save it as UTF-8.`);
  }
}

/**
 * Returns the text, or throws if it is blank. A failed shell redirect leaves an empty file, and the objects that the
 * file used to hold would be pruned.
 */
export function refuseBlank(text: string, path: string): string {
  if (/\S/.test(text)) return text;
  throw inputErrorAt(
    path,
    `the file is empty. If a command failed to write it, run that again. ` +
      'If it is meant to be empty, put a comment in it.',
  );
}

/** Returns the text, or throws if it contains one of the Unicode noncharacters that rendering uses for placeholders. */
export function refuseReservedCharacters(text: string, path: string): string {
  if (/[\uFDD0-\uFDD3]/.test(text)) throw inputErrorAt(path, `U+FDD0 to U+FDD3 can't be used in templates.`);
  return text;
}

export function countOccurrences(part: string, text: string): number {
  let count = 0;
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) count++;
  return count;
}

export function readText(path: string, budget?: Budget): string {
  return decode(readBytes(path, budget), path);
}
