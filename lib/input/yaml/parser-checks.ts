import type { EventType, State } from 'js-yaml';
import { inputErrorAt } from '../../errors.ts';
import { isFields } from '../../resource/object.ts';
import type { Budget } from '../limits.ts';

export type ParserState = Omit<State, 'result'> & { result: unknown; anchor?: string | null; tag?: string | null };

/** A callback that the YAML parser calls at the start and the end of each node. */
export type Listener = (event: EventType, state: ParserState) => void;

type Locate = (line: number) => string;

const ONCE_PER_OBJECT = ['metadata', 'items'];

/**
 * Returns a listener that enforces the size limits during parsing. `checkTree` counts a document only once it is
 * complete, and it could exhaust memory before that.
 */
export function sizeChecker(budget: Budget, locate: Locate): Listener {
  const [allowedValues, allowedCollections] = [budget.remaining('values'), budget.remaining('collections')];
  let [values, collections] = [0, 0];
  let justClosed: unknown;
  return (event, { result, line }) => {
    // The parser closes a node twice in a row if it first tried it as a key.
    const isNew = event === 'close' && result !== justClosed;
    justClosed = event === 'close' ? result : undefined;
    if (!isNew) return;
    if (++values > allowedValues) budget.check('values', values, locate(line));
    if (typeof result !== 'object' || result === null) return;
    if (++collections > allowedCollections) budget.check('collections', collections, locate(line));
  };
}

/**
 * Returns a listener that throws when two objects have no `---` between them. They would parse as one map with repeated
 * keys, so the first object would be lost and then pruned.
 */
export function separatorChecker(locate: Locate): Listener {
  const keysOfOpenNodes: { key: string; line: number }[][] = [];
  return (event, { result, line }) => {
    if (event === 'open') {
      keysOfOpenNodes.push([]);
      return;
    }
    const keys = keysOfOpenNodes.pop() ?? [];
    if (typeof result === 'string' && ONCE_PER_OBJECT.includes(result))
      keysOfOpenNodes.at(-1)?.push({ key: result, line });
    if (!isFields(result) || !('kind' in result)) return;
    for (const name of ONCE_PER_OBJECT.filter((key) => key in result)) {
      const [, second] = keys.filter(({ key }) => key === name);
      if (second) throw inputErrorAt(locate(second.line), `${name} is repeated. Put --- between two objects.`);
    }
  };
}
