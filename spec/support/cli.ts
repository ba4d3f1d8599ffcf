import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { eventually } from '../sandbox/eventually.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const SETTINGS = /^(NODE_EXTRA_CA_CERTS|DEBUG|LEVEL|CI|SHIPIT|NO_COLOR|FORCE_COLOR|(GITHUB|STATSD)_.*)$/;
const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !SETTINGS.test(name)));

export interface Result {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Starts a program. Await it for its result, or first wait for some output or send it a signal. */
export function start(program: string, args: string[], { env = {}, stdin = '', staysOpen = false } = {}) {
  // Specs must never fall back to the developer's own kubeconfig.
  const base = { ...inherited, PATH: process.env.PATH, KUBECONFIG: '/dev/null' };
  const child = spawn(program, args, { cwd: ROOT, env: { ...base, ...env } });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => {}).write(stdin);
  if (!staysOpen) child.stdin.end();
  const result = once(child, 'close').then(([code]): Result => ({ code, ...output }));
  const awaiting = (stream: keyof typeof output) => (text: string) =>
    eventually(async () => {
      if (!output[stream].includes(text)) throw new Error(`"${text}" was not printed:\n${output[stream]}`);
    });
  return Object.assign(result, {
    kill: (signal: NodeJS.Signals) => child.kill(signal),
    type: (text: string) => child.stdin.end(text),
    printed: awaiting('stderr'),
    /** Like `printed`, but waits on stdout, where a pseudo-terminal's output arrives. */
    shown: awaiting('stdout'),
  });
}

/** Runs the built executable. */
export function davit(args: string[], options: Parameters<typeof start>[2] = {}) {
  return start(`${ROOT}exe/davit`, args, options);
}
