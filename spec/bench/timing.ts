import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { devNull } from 'node:os';
import { followPeakMemory } from './peak-memory.ts';

export type Command = [program: string, ...args: string[]];
export type Timing = { seconds: number; peakBytes?: number };

type Settings = { env?: Record<string, string>; exitCode?: number; onStderr?: (text: string) => void };

/** Times a program from its start to its end. Throws unless it exits with `exitCode`. */
export async function timeCommand(command: Command, { env, exitCode = 0, onStderr }: Settings = {}) {
  const [program, ...args] = command;
  const output = { stdout: '', stderr: '' };
  const elapsed = stopwatch();
  const child = spawn(program, args, { env: environment(env), stdio: ['ignore', 'pipe', 'pipe'] });
  const peakMemory = followPeakMemory(child);
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    output.stderr += text;
    onStderr?.(text);
  });
  const [code, signal] = await once(child, 'close');
  const seconds = elapsed();
  if (code !== exitCode) {
    throw new Error(`${command.join(' ')} ended with ${code ?? signal}, not ${exitCode}:\n${output.stderr}`);
  }
  return { seconds, peakBytes: peakMemory(), stdout: output.stdout };
}

export function environment(more: Record<string, string> = {}): NodeJS.ProcessEnv {
  // NODE_EXTRA_CA_CERTS adds about 30 ms to each Node start, a cost of the machine's setup and not of the tool.
  // Nothing may fall back on the kubeconfig of whoever runs the benchmark, and $HELM_KUBEAPISERVER would override ours.
  const inherited = Object.entries(process.env).filter(([name]) => !/^HELM(FILE)?_/.test(name));
  return {
    ...Object.fromEntries(inherited),
    NODE_EXTRA_CA_CERTS: undefined,
    DEBUG: undefined,
    KUBECONFIG: devNull,
    ...more,
  };
}

/** Returns a function that gives the seconds elapsed since this call. */
export function stopwatch(): () => number {
  const start = performance.now();
  return () => (performance.now() - start) / 1000;
}
