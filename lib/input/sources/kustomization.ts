import { dirname, resolve } from 'node:path';
import type { YamlSource } from '../yaml/parse.ts';
import { missingProgramError, type ProgramLimits, runProgram } from './program.ts';

/** Builds the kustomization in this file, with kustomize or else with the one that is built into kubectl. */
export async function buildKustomization(path: string, limits: ProgramLimits): Promise<YamlSource> {
  const folder = resolve(dirname(path));
  const text =
    (await runProgram('kustomize', ['build', folder], { ...limits, path })) ??
    (await runProgram('kubectl', ['kustomize', folder], { ...limits, path }));
  if (text === undefined) throw missingProgramError(path, 'build a kustomization', 'kustomize or kubectl');
  // The output doesn't say which file an object came from.
  return { text, locate: () => path };
}
