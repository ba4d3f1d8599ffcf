import { join } from 'node:path';
import { folderWith } from '../support/files.ts';
import type { Options } from './options.ts';
import { inTurns, median } from './runs.ts';
import { milliseconds, type Table } from './table.ts';
import { type Command, timeCommand } from './timing.ts';

/** `scratch` is a path that doesn't exist yet. Each run gets a new one. */
export type OfflineCase = {
  name: string;
  command: (scratch: string) => Command;
  env?: Record<string, string>;
  check: (stdout: string, scratch: string) => void;
};

/** Times commands that need no cluster, in turns with an empty Node program. */
export async function measureOffline(title: string, options: Options, cases: OfflineCase[]): Promise<Table[]> {
  const picked = options.pick(cases);
  if (picked.length === 0) return [];
  const contenders = [emptyProgram(), ...picked];
  // Untimed, so that every file comes from the page cache.
  for (const contender of contenders) await timeOnce(contender);
  const runs = options.runsOf(10);
  const times = (await inTurns(contenders, runs, timeOnce)).map(median);
  const rows = times.map((time, index) => [
    contenders[index]!.name,
    runs,
    milliseconds(time),
    milliseconds(time - times[0]!),
  ]);
  return [{ title, header: ['command', 'runs', 'ms', 'ms over Node'], rows }];
}

function emptyProgram(): OfflineCase {
  // Like davit's executable, this is an ES module that runs with the `node` on PATH.
  const program = join(folderWith({ 'empty.mjs': '' }), 'empty.mjs');
  return { name: 'an empty Node program', command: () => ['node', program], check: () => {} };
}

async function timeOnce({ command, env, check }: OfflineCase): Promise<number> {
  const scratch = join(folderWith({}), 'new');
  const { seconds, stdout } = await timeCommand(command(scratch), { env });
  check(stdout, scratch);
  return seconds;
}
