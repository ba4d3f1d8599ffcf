import { fork } from 'node:child_process';
import { once } from 'node:events';
import type * as davit from '../../lib/index.ts';
import { environment } from './timing.ts';

type Task = 'deploy' | 'plan' | 'prune' | 'render';

/** Calls the built library, and times the call alone. */
export type Library = <Name extends Task>(
  task: Name,
  options: Parameters<(typeof davit)[Name]>[0],
) => Promise<{ seconds: number; result: Awaited<ReturnType<(typeof davit)[Name]>> }>;

/** Starts one process for all the library calls that `use` makes, so that later calls run warm. */
export async function withLibrary<T>(use: (library: Library) => Promise<T>): Promise<T> {
  const child = fork(new URL('library-process.js', import.meta.url), { execArgv: [], env: environment() });
  const ended = new AbortController();
  child.once('exit', (code) => ended.abort(new Error(`The library's process ended with ${code}.`)));
  try {
    return await use(async (task, options) => {
      child.send({ task, options });
      const [answer] = await once(child, 'message', { signal: ended.signal });
      return answer;
    });
  } finally {
    child.kill();
  }
}
