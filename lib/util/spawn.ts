import { spawn } from 'node:child_process';

/**
 * Returns the function that starts a program. On Windows, Node finds only `.exe` files, and refuses to start a `.cmd`
 * or `.bat` file, such as gcloud's and az's, without a shell. cross-spawn finds those, and quotes their arguments.
 */
export async function loadSpawn(): Promise<typeof spawn> {
  return process.platform === 'win32' ? (await import('cross-spawn')).spawn : spawn;
}
