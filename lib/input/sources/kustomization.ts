import { dirname, resolve } from 'node:path';
import { inputErrorAt } from '../../errors.ts';
import type { YamlSource } from '../yaml/parse.ts';
import { missingProgramError, ProgramError, type ProgramLimits, runProgram } from './program.ts';

/** Builds the kustomization in this file, with kustomize or else with the one that is built into kubectl. */
export async function buildKustomization(path: string, limits: ProgramLimits): Promise<YamlSource> {
  const folder = resolve(dirname(path));
  const build = (program: string, verb: string): Promise<string | undefined> =>
    runProgram(program, [verb, folder], { ...limits, path }).catch((error: unknown) => {
      // The message about one malformed literal of a secretGenerator quotes all of them.
      if (!(error instanceof ProgramError) || !error.stderr.includes('literal sources [')) throw error;
      throw inputErrorAt(
        path,
        `${program} rejects a generator's literals. Each must be KEY=VALUE, with a valid key of its own.`,
      );
    });
  const text = (await build('kustomize', 'build')) ?? (await build('kubectl', 'kustomize'));
  if (text === undefined) throw missingProgramError(path, 'build a kustomization', 'kustomize or kubectl');
  // The output doesn't say which file an object came from.
  return { text, locate: () => path };
}
