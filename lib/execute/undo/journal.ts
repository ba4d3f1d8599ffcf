import type { Client } from '../../kube/client.ts';
import type { Step } from '../../plan/types.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';

/** One write that the run attempted. */
export interface JournalEntry {
  readonly step: Step;
  /** The object just before the write. Undefined if it did not exist, or without --rollback-on-failure. */
  readonly before: StoredObject | undefined;
  /** The object after the write. Undefined if the write failed, or no response arrived. */
  readonly after: StoredObject | undefined;
}

type Write = (step: Step) => Promise<StoredObject>;

/** Wraps `write` so that each attempt is recorded in `entries`. */
export function journalled(
  client: Client,
  write: Write,
  { isForUndo }: { isForUndo: boolean },
): { write: Write; entries: JournalEntry[] } {
  const entries: JournalEntry[] = [];
  return {
    entries,
    async write(step) {
      // Read the object again: the plan's copy may have only metadata, and may be minutes old.
      const found = isForUndo ? await client.get(step) : undefined;
      const before = found && !isTerminating(found) ? found : undefined;
      let after: StoredObject | undefined;
      try {
        after = await write(step);
        return after;
      } finally {
        entries.push({ step, before, after });
      }
    },
  };
}
