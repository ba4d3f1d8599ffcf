import { readFileSync, statSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { InputError } from '../errors.ts';

const MAX_FILE_MIB = 64;

export function checkSize(bytes: number, path: string): void {
  if (bytes > MAX_FILE_MIB * 2 ** 20) throw new InputError(`${path}: is larger than the limit of ${MAX_FILE_MIB} MiB.`);
}

/** Runs a file system call, and words its failure for the user. */
export function accessing<Result>(path: string, access: () => Result): Result {
  try {
    return access();
  } catch (error) {
    const reason = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
    throw reason === undefined ? error : new InputError(`${path}: can't be read: ${reason}.`);
  }
}

export function readBytes(path: string): Buffer {
  return accessing(path, () => {
    checkSize(statSync(path).size, path);
    return readFileSync(path);
  });
}

export function decode(bytes: Uint8Array, path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${path}: is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Rendering marks its slots with these noncharacters, so text that held one could pass for a slot. */
export function withoutReserved(text: string, path: string): string {
  if (/[\uFDD0-\uFDD3]/.test(text)) throw new InputError(`${path}: U+FDD0 to U+FDD3 can't be used in templates.`);
  return text;
}

export function readText(path: string): string {
  return decode(readBytes(path), path);
}
