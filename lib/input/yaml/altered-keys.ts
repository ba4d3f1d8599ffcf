import { InputError } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { isFields } from '../../resource/object.ts';
import type { ParserState } from './parser-checks.ts';
import { PLAIN_TAG } from './kubectl-schema.ts';

/** An unquoted key that YAML turns into another, as it turns `on` into `true` and `010` into `8`. */
export interface AlteredKey {
  readonly written: string;
  readonly read: string;
  readonly place: string;
}

/** The fields whose keys the user chooses, so that no schema would reject an altered one. */
const USER_DATA =
  /(data|labels|annotations|selector|parameters|attributes|options|headers|tags)$|^(env|hard|limits|requests|capacity)$/i;

/** The node that the parser has just read, if it is an altered key. */
export function alteredKeyAt(
  { tag, input, position, result, line }: ParserState,
  locate: (line: number) => string,
): AlteredKey | undefined {
  // The parser stops at the colon after a key.
  if (tag !== PLAIN_TAG || input[position] !== ':') return undefined;
  let end = position;
  while (input[end - 1] === ' ' || input[end - 1] === '\t') end--;
  let start = end;
  while (/[-+.~\w]/.test(input.charAt(start - 1))) start--;
  const [written, read] = [input.slice(start, end), String(result)];
  return written === read ? undefined : { written, read, place: locate(line) };
}

/** Refuses every altered key. It is for documents that are user data throughout, such as a bindings file. */
export function refuseAlteredKeys(keys: readonly AlteredKey[]): void {
  if (keys.length > 0) throw new InputError(keys.map(describe).join('\n'));
}

/** Refuses a manifest's altered keys in maps of user data. Others are read as kubectl reads them, with a warning. */
export function checkAlteredKeys(manifest: unknown, keys: readonly AlteredKey[], warn: Warn): void {
  const [first] = keys;
  if (first === undefined) return;
  // Keys are matched by name, because aliases, merges and partials carry them away from where they were written.
  const userKeys = new Set(userKeysIn(manifest));
  refuseAlteredKeys(keys.filter(({ read }) => userKeys.has(read)));
  warn(describe(first));
}

function userKeysIn(value: unknown, field = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => userKeysIn(item));
  if (!isFields(value)) return [];
  const nested = Object.entries(value).flatMap(([key, child]) => userKeysIn(child, key));
  return USER_DATA.test(field) ? [...Object.keys(value), ...nested] : nested;
}

function describe({ written, read, place }: AlteredKey): string {
  return `${place}: YAML reads the key ${written} as ${read}. Put the key in quotes.`;
}
