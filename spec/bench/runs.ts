import { setTimeout as sleep } from 'node:timers/promises';
import type { Place } from './place.ts';
import type { Timing } from './timing.ts';

export type Sample = Required<Timing> & { requests: number; writes: number };

// A pause that lets the controllers finish the previous run's work before the next run is timed.
const SETTLE_MS = 300;
const READS = ['get', 'list', 'watch'];

/** Times a run and counts its requests in the audit log. Calls `check` at once, to catch a tool that exited early. */
export async function sample(places: Place | Place[], time: () => Promise<Timing>, check: () => Promise<unknown>) {
  const sandboxes = [...new Set([places].flat().map(({ sandbox }) => sandbox))];
  const auditLogs = () => Promise.all(sandboxes.map((sandbox) => sandbox.auditLog()));
  const before = (await auditLogs()).map((log) => log.length);
  await sleep(SETTLE_MS);
  const { seconds, peakBytes = 0 } = await time();
  await check();
  const requests = (await auditLogs()).flatMap((log, index) => log.slice(before[index]));
  const writes = requests.filter(({ verb, dryRun }) => !READS.includes(verb) && !dryRun);
  return { seconds, peakBytes, requests: requests.length, writes: writes.length } satisfies Sample;
}

/** Measures each contender `runs` times, and returns the results of each, in the order of `contenders`. */
export async function inTurns<Contender extends { name: string }, Result>(
  contenders: Contender[],
  runs: number,
  measure: (contender: Contender) => Promise<Result>,
): Promise<Result[][]> {
  const results = new Map(contenders.map((contender) => [contender, [] as Result[]]));
  for (let run = 1; run <= runs; run++) {
    // Taking turns to go first spreads any drift of the machine evenly.
    for (const contender of run % 2 ? contenders : contenders.toReversed()) {
      console.error(`    ${contender.name}: run ${run} of ${runs}`);
      results.get(contender)!.push(await measure(contender));
    }
  }
  return [...results.values()];
}

export function medians(samples: Sample[]): Sample {
  const of = (field: keyof Sample) => median(samples.map((each) => each[field]));
  return { seconds: of('seconds'), peakBytes: of('peakBytes'), requests: of('requests'), writes: of('writes') };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}
