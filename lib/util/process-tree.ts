import { type ChildProcess, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

/**
 * Kills a program that is still running, and the processes that it has started. A daemon such as gpg-agent is spared,
 * since it has left its parent.
 *
 * Killing a process group would be simpler. But Node can start one only in a new session, where sops and git could not
 * ask for a passphrase at the terminal.
 */
export function killProcessTree(child: ChildProcess): void {
  // Once the program has ended, its process id may belong to any other process.
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  if (process.platform === 'win32') spawnSync('taskkill', ['/pid', String(child.pid), '/t', '/f'], { stdio: 'ignore' });
  else killFromLeaves(child.pid);
  child.kill('SIGKILL');
}

/** A stopped process can neither start a child nor reap one, so the ids of its children stay theirs. */
function killFromLeaves(pid: number): void {
  if (!trySignal(pid, 'SIGSTOP')) return;
  for (const child of childrenOf(pid)) killFromLeaves(child);
  trySignal(pid, 'SIGKILL');
}

/** Returns false if the process has ended, or belongs to another user. */
function trySignal(pid: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

function childrenOf(parent: number): number[] {
  // Slim Linux images have no ps, and macOS has no /proc.
  const processes = process.platform === 'linux' ? processesInProc() : processesFromPs();
  return processes.filter(({ parentPid }) => parentPid === parent).map(({ pid }) => pid);
}

interface ListedProcess {
  readonly pid: number;
  readonly parentPid: number;
}

function processesInProc(): ListedProcess[] {
  const pids = unlessUnreadable(() => readdirSync('/proc'))?.filter((name) => /^\d+$/.test(name)) ?? [];
  return pids.map((pid) => {
    const status = unlessUnreadable(() => readFileSync(`/proc/${pid}/status`, 'utf8')) ?? '';
    return { pid: Number(pid), parentPid: Number(/^PPid:\s*(\d+)$/m.exec(status)?.[1]) };
  });
}

function processesFromPs(): ListedProcess[] {
  const { error, stdout } = spawnSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' });
  const rows = error ? [] : [...stdout.matchAll(/^ *(\d+) +(\d+)$/gm)];
  return rows.map(([, pid, parentPid]) => ({ pid: Number(pid), parentPid: Number(parentPid) }));
}

function unlessUnreadable<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
