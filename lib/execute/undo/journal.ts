import type { Client } from '../../kube/client.ts';
import type { Step } from '../../plan/types.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';

/** One write that a run began. */
export interface JournalEntry {
  readonly step: Step;
  /** The object just before, if the journal is for a rollback and there was one. */
  readonly before: StoredObject | undefined;
  /** Absent if the write failed, or its answer never came. */
  readonly after: StoredObject | undefined;
}

type Write = (step: Step) => Promise<StoredObject>;

/** A `write` that notes in `entries` what it does. */
export function journalled(
  client: Client,
  write: Write,
  { isForRollback }: { isForRollback: boolean },
): { write: Write; entries: JournalEntry[] } {
  const entries: JournalEntry[] = [];
  return {
    entries,
    async write(step) {
      // The plan may have only its metadata, and that may be minutes old.
      const found = isForRollback ? await client.get(step) : undefined;
      const before = found && !isTerminating(found) ? found : undefined;
      let after: StoredObject | undefined;
      try {
        return (after = await write(step));
      } finally {
        entries.push({ step, before, after });
      }
    },
  };
}
