import { COLLECTION_HELPERS } from './collections.ts';
import { FORMAT_HELPERS } from './formats.ts';
import type { Helper } from './helper.ts';
import { LOGIC_HELPERS } from './logic.ts';
import { NUMBER_HELPERS } from './numbers.ts';
import { SOURCE_HELPERS } from './sources.ts';
import { TEXT_HELPERS } from './text.ts';

/** Every helper but `lookup` and `if`, which expressions.ts builds itself. */
export const HELPERS: ReadonlyMap<string, Helper> = new Map(
  [FORMAT_HELPERS, SOURCE_HELPERS, LOGIC_HELPERS, TEXT_HELPERS, NUMBER_HELPERS, COLLECTION_HELPERS].flatMap((group) =>
    Object.entries(group),
  ),
);
