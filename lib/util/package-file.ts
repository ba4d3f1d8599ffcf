import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { getRawAsset, isSea } from 'node:sea';

/** Reads a data file by its import specifier. The single executable has these files inside it. */
export function readPackageFile(specifier: '#example' | '@ruby/prism/src/prism.wasm'): Uint8Array {
  return isSea()
    ? new Uint8Array(getRawAsset(specifier))
    : readFileSync(createRequire(import.meta.url).resolve(specifier));
}
