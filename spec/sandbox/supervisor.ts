import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

export type Command = { name: string; program: string; args: string[]; env?: Record<string, string> };
export type Order = Command | { kill: string };
export type Report = { directory: string } | { ended: string; reason: string } | { killed: string };

export type Supervisor = {
  directory: string;
  launch: (command: Command) => void;
  /** Kills a program to simulate a crash, without reporting a failure. Resolves when it has exited. */
  kill: (name: string) => Promise<void>;
  /** Aborted when any program exits by itself. The reason includes that program's log. */
  failure: AbortSignal;
  logTail: (name: string) => string;
  stop: () => Promise<void>;
};

const LOG_TAIL_LINES = 20;

export async function startSupervisor(): Promise<Supervisor> {
  const child = spawn(process.execPath, [join(import.meta.dirname, 'supervisor-process.ts')], {
    // Give it its own process group, so that it survives a signal to our group and can clean up.
    detached: true,
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  const [{ directory }] = (await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error("The sandbox's supervisor did not start."))),
  ])) as [{ directory: string }];

  function logTail(name: string): string {
    const path = join(directory, `${name}.log`);
    const lines = existsSync(path) ? readFileSync(path, 'utf8').trimEnd().split('\n') : [];
    return `The end of ${name}'s log:\n${lines.slice(-LOG_TAIL_LINES).join('\n')}`;
  }

  const failure = new AbortController();
  child.on('message', (report: Report) => {
    if (!('ended' in report)) return;
    failure.abort(new Error(`The sandbox's ${report.ended} ended (${report.reason}). ${logTail(report.ended)}`));
  });
  const tidied = exited.then(([code]) => {
    if (code !== 0) killGroup(child.pid!);
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  });

  // A sandbox that was never stopped must not keep its parent process alive.
  child.unref();
  child.channel?.unref();

  return {
    directory,
    launch: (command) => void child.send(command),
    async kill(name) {
      child.channel?.ref();
      child.send({ kill: name });
      await once(child, 'message');
      child.channel?.unref();
    },
    failure: failure.signal,
    logTail,
    async stop() {
      child.ref();
      if (child.connected) child.disconnect();
      await tidied;
    },
  };
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, 'SIGKILL');
  } catch {
    // The group is already empty.
  }
}
