import { formatProblem, InputError, type Problem, problemAt } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { isFields } from '../../resource/object.ts';
import { PLAIN_TAG } from './kubectl-schema.ts';
import type { ParserState } from './parser-checks.ts';

/** An unquoted key that YAML reads as something else: `on` becomes `true`, and `010` becomes `8`. */
export interface AlteredKey {
  readonly written: string;
  readonly read: string;
  readonly location: string;
}

/** Matches the fields whose keys the user chooses, where the server's schema would not catch an altered key. */
const USER_DATA =
  /(data|labels|annotations|selector|parameters|attributes|options|headers|tags)$|^(env|hard|limits|requests|capacity)$/i;

/** Returns the node that the parser has just read if it is an altered key, and otherwise undefined. */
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
  return written === read ? undefined : { written, read, location: locate(line) };
}

/** Throws if there are any altered keys. Use it for documents that hold only user data, such as a bindings file. */
export function refuseAlteredKeys(keys: readonly AlteredKey[]): void {
  if (keys.length > 0) throw new InputError(keys.map(problemFor));
}

/** Throws for altered keys in maps of user data. Elsewhere they are read as kubectl reads them, with a warning. */
export function checkAlteredKeys(manifest: unknown, keys: readonly AlteredKey[], warn: Warn): void {
  const [first] = keys;
  if (first === undefined) return;
  // Keys are matched by name, because aliases, merges and partials carry them away from where they were written.
  const userKeys = new Set(userKeysIn(manifest));
  refuseAlteredKeys(keys.filter(({ read }) => userKeys.has(read)));
  warn(formatProblem(problemFor(first)));
}

function userKeysIn(value: unknown, field = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => userKeysIn(item));
  if (!isFields(value)) return [];
  const nested = Object.entries(value).flatMap(([key, child]) => userKeysIn(child, key));
  return USER_DATA.test(field) ? [...Object.keys(value), ...nested] : nested;
}

function problemFor({ written, read, location }: AlteredKey): Problem {
  return problemAt(location, `YAML reads the key ${written} as ${read}. Put the key in quotes.`);
}
