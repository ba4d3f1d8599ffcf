import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const CONDA_TOOLS = ['micromamba', 'mamba', 'conda'];

export async function installWithConda(
  tool: string,
  packages: readonly string[],
  scratch: string,
  env: NodeJS.ProcessEnv,
): Promise<string> {
  const prefix = join(scratch, 'environment');
  const args = ['create', '--yes', '--quiet', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages];
  // The conda environment is deleted afterwards, because the programs are self-contained Go binaries.
  await promisify(execFile)(tool, args, { env: { ...env, CONDA_REGISTER_ENVS: 'false' } }).catch((cause: Error) => {
    const advice = 'Choose another version, as docs/sandbox.md describes, or put the programs on PATH.';
    throw new Error(`Could not install ${packages.join(', ')} from conda-forge. ${advice}\n${cause.message}`);
  });
  return join(prefix, 'bin');
}
