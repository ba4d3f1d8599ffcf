import { inputErrorAt } from '../../errors.ts';
import { type Fields, isFields } from '../../resource/object.ts';
import type { Budget } from '../limits.ts';

export const MAX_DEPTH = 200;

/**
 * Throws for values that JSON can't represent, and counts the document against the limits with its aliases expanded.
 */
export function checkTree(root: unknown, source: string, budget: Budget): void {
  const allowedValues = budget.remaining('values');
  let [values, collections, characters] = [0, 0, 0];
  const visit = (value: unknown, depth: number): void => {
    if (++values > allowedValues) budget.check('values', values, source);
    if (depth > MAX_DEPTH) throw inputErrorAt(source, `it nests deeper than the limit of ${MAX_DEPTH} levels.`);
    // Count the indentation too: it is most of the size of a deeply nested value when printed.
    characters += depth;
    if (typeof value === 'string') {
      characters += value.length;
    } else if (Array.isArray(value)) {
      collections++;
      for (const item of value) visit(item, depth + 1);
    } else if (isFields(value)) {
      collections++;
      for (const key of Object.keys(value)) {
        visit(key, depth);
        visit(value[key], depth + 1);
      }
    } else if (Number.isNaN(value)) {
      throw inputErrorAt(source, `.inf and .nan have no JSON form. Quote them.`);
    }
  };
  visit(root, 0);
  budget.spend('values', values, source);
  budget.spend('collections', collections, source);
  budget.spend('characters', characters, source);
}

/** Returns a deep copy, with `fill` applied to every key and string. */
export function copyTree(value: unknown, fill: (text: string) => string): unknown {
  if (typeof value === 'string') return fill(value);
  if (Array.isArray(value)) return value.map((item) => copyTree(item, fill));
  if (!isFields(value)) return value;
  let copy: Fields = {};
  for (const key of Object.keys(value)) {
    const name = fill(key);
    const child = copyTree(value[key], fill);
    // Assigning to this name would set the prototype.
    if (name === '__proto__') copy = { ...copy, [name]: child };
    else copy[name] = child;
  }
  return copy;
}
