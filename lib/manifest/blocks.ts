import { InputError } from '../errors.ts';
import { isFields, type Fields } from '../resource/object.ts';
import { isTruthy } from './helpers.ts';
import type { Output } from './output.ts';
import { entering, type Scope } from './scope.ts';

/** A block helper's call, with its value worked out. */
export interface Block {
  readonly value: unknown;
  readonly includeZero: boolean;
  readonly place: string;
  /** The names in `as |item key|`. */
  readonly parameters: readonly string[];
  readonly body: (scope: Scope, output: Output) => void;
}

/** Renders the body as often as is due, and says whether it did so at all. If not, `{{else}}` takes its place. */
type BlockHelper = (block: Block, scope: Scope, output: Output) => boolean;

function holds({ value, includeZero }: Block): boolean {
  return isTruthy(value) || (includeZero && value === 0);
}

function once(isDue: boolean, { body }: Block, scope: Scope, output: Output): boolean {
  if (isDue) body(scope, output);
  return isDue;
}

function focused(scope: Scope, { parameters: [itemName, keyName] }: Block, item: unknown, key?: unknown): Scope {
  let { parameters } = scope;
  if (itemName !== undefined) parameters = { ...parameters, [itemName]: item };
  if (keyName !== undefined) parameters = { ...parameters, [keyName]: key };
  return { ...scope, context: entering(scope.context, item), parameters };
}

function each(block: Block, scope: Scope, output: Output): boolean {
  const { value, place, body } = block;
  if (!Array.isArray(value) && !isFields(value)) throw new InputError(`${place}: {{#each}} needs a list or a map.`);
  const keys = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
  const root = scope.environment.bindings;
  for (const [index, key] of keys.entries()) {
    const data = {
      value: { root, key, index, first: index === 0, last: index === keys.length - 1 },
      outer: scope.data,
    };
    body({ ...focused(scope, block, (value as Fields)[key], key), data }, output);
  }
  return keys.length > 0;
}

export const BLOCK_HELPERS = new Map<string, BlockHelper>([
  ['if', (block, scope, output) => once(holds(block), block, scope, output)],
  ['unless', (block, scope, output) => once(!holds(block), block, scope, output)],
  ['each', each],
  [
    'with',
    (block, scope, output) =>
      once(holds({ ...block, includeZero: true }), block, focused(scope, block, block.value), output),
  ],
  ['raw', (block, scope, output) => once(true, block, scope, output)],
]);
