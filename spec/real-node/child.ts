import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Arguments for setpriv that make the kernel kill the command when its parent ends, even by SIGKILL. */
export function endingWithParent(command: string[]): string[] {
  return ['--pdeathsig=KILL', '--', ...command];
}

/** Runs a command on this terminal, forwards termination signals to it, and resolves to its exit code. */
export async function runInForeground(command: string[], env: NodeJS.ProcessEnv = {}): Promise<number> {
  const child = spawn('setpriv', endingWithParent(command), { stdio: 'inherit', env: { ...process.env, ...env } });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, 'exit');
  return code ?? 1;
}
