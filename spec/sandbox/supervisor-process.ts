// This process owns the sandbox's programs and folder. Its IPC channel closes when the parent exits, even on SIGKILL.
import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Command, Order, Report } from './supervisor.ts';

const running = new Map<string, ChildProcess>();
let stopping = false;

process.on('disconnect', stop).on('SIGINT', stop).on('SIGTERM', stop).on('SIGHUP', stop);
const directory = mkdtempSync(resolve(tmpdir(), 'davit-sandbox-'));
process.on('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
process.on('message', (order: Order) => ('kill' in order ? running.get(order.kill)?.kill('SIGKILL') : launch(order)));
report({ directory });
if (!process.connected) stop();

function launch({ name, program, args, env }: Command): void {
  if (stopping) return;
  const log = openSync(join(directory, `${name}.log`), 'a');
  // Use a minimal environment, since variables such as ETCD_* and HTTPS_PROXY would reconfigure the programs.
  const environment = { PATH: process.env.PATH, TMPDIR: tmpdir(), HOME: directory, GOGC: process.env.GOGC, ...env };
  const child = spawn(program, args, { cwd: directory, env: environment, stdio: ['ignore', log, log] });
  closeSync(log);
  running.set(name, child);

  function ended(reason: string): void {
    running.delete(name);
    if (stopping) stop();
    else report(child.killed ? { killed: name } : { ended: name, reason });
  }
  child.on('error', (error) => ended(error.message));
  child.on('exit', (code, signal) => ended(signal ?? `exit code ${code}`));
}

function stop(): void {
  stopping = true;
  if (running.size === 0) process.exit();
  // Skip the graceful shutdown: no state needs saving, and the API server can take a minute.
  for (const child of running.values()) child.kill('SIGKILL');
}

function report(message: Report): void {
  // The callback prevents an error here if the parent has already exited.
  process.send!(message, undefined, undefined, () => {});
}
