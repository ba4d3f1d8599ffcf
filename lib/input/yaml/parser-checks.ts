import type { EventType, State } from 'js-yaml';
import { inputErrorAt } from '../../errors.ts';
import { isFields } from '../../resource/object.ts';
import type { Budget } from '../limits.ts';

export type ParserState = Omit<State, 'result'> & { result: unknown; anchor?: string | null; tag?: string | null };

/** Told by the YAML parser of the start and the end of each node. */
export type Listener = (event: EventType, state: ParserState) => void;

type Locate = (line: number) => string;

const ONCE_AN_OBJECT = ['metadata', 'items'];

/** A tree is charged for once it is whole, but it could fill the memory before that. */
export function sizeChecker(budget: Budget, locate: Locate): Listener {
  const [allowedValues, allowedCollections] = [budget.left('values'), budget.left('collections')];
  let [values, collections] = [0, 0];
  let justClosed: unknown;
  return (event, { result, line }) => {
    // A node that might have been a key is closed twice in a row.
    const isNew = event === 'close' && result !== justClosed;
    justClosed = event === 'close' ? result : undefined;
    if (!isNew) return;
    if (++values > allowedValues) budget.check('values', values, locate(line));
    if (typeof result !== 'object' || result === null) return;
    if (++collections > allowedCollections) budget.check('collections', collections, locate(line));
  };
}

/** Two objects with no `---` between them are one map with repeated keys. The first would be lost, and so pruned. */
export function separatorChecker(locate: Locate): Listener {
  const keysOfOpenNodes: { key: string; line: number }[][] = [];
  return (event, { result, line }) => {
    if (event === 'open') return void keysOfOpenNodes.push([]);
    const keys = keysOfOpenNodes.pop() ?? [];
    if (typeof result === 'string' && ONCE_AN_OBJECT.includes(result))
      keysOfOpenNodes.at(-1)?.push({ key: result, line });
    if (!isFields(result) || !('kind' in result)) return;
    for (const name of ONCE_AN_OBJECT.filter((key) => key in result)) {
      const [, second] = keys.filter(({ key }) => key === name);
      if (second) throw inputErrorAt(locate(second.line), `${name} is repeated. Put --- between two objects.`);
    }
  };
}
