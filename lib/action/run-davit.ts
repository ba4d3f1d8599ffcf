import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { commandLineOf, type Inputs } from './inputs.ts';

export interface Run {
  readonly stdout: string;
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
}

const DAVIT = join(import.meta.dirname, '../../exe/davit');

/** Runs davit, whose progress and annotations go to the job's log. The kubeconfig is in `folder` only meanwhile. */
export async function runDavit(inputs: Inputs, folder: string): Promise<Run> {
  const kubeconfig = join(folder, 'kubeconfig');
  // Templates, helm, login plugins and checks have no business with the token for comments.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('INPUT_')));
  try {
    if (inputs.kubeconfig.trim() === '') return await runWith(commandLineOf(inputs), env);
    writeFileSync(kubeconfig, inputs.kubeconfig, { mode: 0o600 });
    return await runWith(commandLineOf(inputs), { ...env, KUBECONFIG: kubeconfig });
  } finally {
    rmSync(kubeconfig, { force: true });
  }
}

async function runWith(args: readonly string[], env: NodeJS.ProcessEnv): Promise<Run> {
  const child = spawn(process.execPath, [DAVIT, ...args], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  // The runner signals only this process when the job is cancelled, and davit has a lock to release. On Windows the
  // whole console gets Ctrl+C, and `kill` would end davit at once.
  const forward = (signal: NodeJS.Signals): void => {
    if (process.platform !== 'win32') child.kill(signal);
  };
  process.on('SIGINT', forward).on('SIGTERM', forward);
  try {
    const [stdout] = await Promise.all([text(child.stdout), once(child, 'close')]);
    return { stdout, exitCode: child.exitCode, signal: child.signalCode };
  } finally {
    process.off('SIGINT', forward).off('SIGTERM', forward);
  }
}
