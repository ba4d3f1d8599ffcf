import { createReadStream } from 'node:fs';
import { type Cache, cached } from '../util/cache.ts';
import { STDIN } from './files.ts';
import type { Budget } from './limits.ts';
import { hasSopsMetadata } from './secrets/sops.ts';
import type { ProgramLimits } from './sources/program.ts';
import { asFileError, checkSize, decode, readBytes } from './text.ts';
import { fileSource, type YamlSource } from './yaml/parse.ts';

export interface ReadOptions extends ProgramLimits {
  /** The stream that `-` reads. Defaults to `process.stdin`. */
  readonly stdin?: AsyncIterable<Uint8Array | string>;
  /** Is told the values that SOPS has decrypted, before any message can quote them. */
  readonly onDecrypted?: (values: readonly string[]) => void;
  readonly cache?: Cache;
}

/** A file's text. One that was decrypted has other line numbers than the file. */
export interface FileText {
  readonly text: string;
  /** Present if it was decrypted. */
  readonly decryptedValues?: readonly string[];
}

/** Checks whether the path is stdin or another open file of this process, as a shell's `<(…)` gives. */
export function isStream(path: string): boolean {
  return descriptorOf(path) !== undefined;
}

export function isStdin(path: string): boolean {
  return descriptorOf(path) === 0;
}

/** Reads a manifest or a bindings file, and decrypts it if it has SOPS metadata. `name` is what messages call it. */
export async function readInputText(
  path: string,
  name: string,
  options: ReadOptions,
  budget: Budget,
): Promise<FileText> {
  const file = await cached(options.cache, `text ${path}`, () => readAndDecrypt(path, name, options, budget));
  if (file.decryptedValues) options.onDecrypted?.(file.decryptedValues);
  return file;
}

async function readAndDecrypt(path: string, name: string, options: ReadOptions, budget: Budget): Promise<FileText> {
  const descriptor = descriptorOf(path);
  const bytes =
    descriptor === undefined ? readBytes(path, budget) : await readStream(descriptor, name, options, budget);
  const text = decode(bytes, name);
  if (!hasSopsMetadata(text)) return { text };
  const { decryptWithSops } = await import('./secrets/sops-decrypt.ts');
  const decrypted = await decryptWithSops(name, text, options);
  return { text: decrypted.text, decryptedValues: decrypted.values };
}

export function yamlSourceOf(name: string, { text, decryptedValues }: FileText): YamlSource {
  return decryptedValues ? { text, locate: () => name } : fileSource(name, text);
}

function descriptorOf(path: string): number | undefined {
  if (path === STDIN || path === '/dev/stdin') return 0;
  const [, digits] = /^\/(?:dev|proc\/self)\/fd\/(\d{1,9})$/.exec(path) ?? [];
  return digits === undefined ? undefined : Number(digits);
}

async function readStream(fd: number, name: string, { stdin }: ReadOptions, budget: Budget): Promise<Buffer> {
  const stream: AsyncIterable<Uint8Array | string> =
    fd === 0 ? (stdin ?? process.stdin) : createReadStream('', { fd, autoClose: false });
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of stream) {
      chunks.push(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
      checkSize((size += chunk.length), name);
    }
  } catch (error) {
    throw asFileError(name, error);
  }
  budget.spend('bytes', size, name);
  return Buffer.concat(chunks);
}
