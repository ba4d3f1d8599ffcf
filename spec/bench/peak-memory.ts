import type { ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';

// Node can't read a child's resource usage, and GNU time is often not installed. The kernel keeps the high-water mark,
// so only what a process gains in its last interval is missed.
const INTERVAL_MS = 10;

/** Call the result when the process has ended, for its peak resident bytes: 0 where there is no /proc. */
export function followPeakMemory(child: ChildProcess): () => number {
  let peakBytes = 0;
  const timer = setInterval(() => (peakBytes = Math.max(peakBytes, highWaterMark(child))), INTERVAL_MS);
  child.once('close', () => clearInterval(timer));
  return () => peakBytes;
}

function highWaterMark({ pid }: ChildProcess): number {
  try {
    return Number(readFileSync(`/proc/${pid}/status`, 'latin1').match(/^VmHWM:\s*(\d+) kB/m)?.[1] ?? 0) * 1024;
  } catch {
    return 0;
  }
}
