import { InputError } from '../../../errors.ts';
import { type Helper, type Helpers, integerOf, numberOf, type Tools } from './helper.ts';

/** Doubles hold this many digits exactly. Rounding to them makes 0.1 + 0.2 print as 0.3. */
const EXACT_DIGITS = 15;

export const NUMBER_HELPERS: Helpers = {
  lt: comparison((a, b) => a < b),
  le: comparison((a, b) => a <= b),
  gt: comparison((a, b) => a > b),
  ge: comparison((a, b) => a >= b),
  add: arithmetic('NUMBER …', (a, b) => a + b),
  sub: arithmetic('NUMBER NUMBER', (a, b) => a - b),
  mul: arithmetic('NUMBER …', (a, b) => a * b),
  div: arithmetic('NUMBER NUMBER', (a, b) => a / b),
  mod: arithmetic('NUMBER NUMBER', (a, b) => a - b * Math.floor(a / b)),
  min: arithmetic('NUMBER …', (a, b) => Math.min(a, b)),
  max: arithmetic('NUMBER …', (a, b) => Math.max(a, b)),
  floor: ofNumber(Math.floor),
  ceil: ofNumber(Math.ceil),
  round: ofNumber((number) => Math.sign(number) * Math.round(Math.abs(number))),
  int: ofNumber(Math.trunc),
  range: { usage: '[START] END', call: range },
};

function comparison(compare: (a: number, b: number) => boolean): Helper {
  return { usage: 'NUMBER NUMBER', call: ([a, b]) => compare(numberOf(a), numberOf(b)) };
}

function arithmetic(usage: string, combine: (a: number, b: number) => number): Helper {
  return { usage, call: (args) => checked(args.map(numberOf).reduce((a, b) => combine(a, b))) };
}

function ofNumber(change: (number: number) => number): Helper {
  return { usage: 'NUMBER', call: ([value]) => checked(change(numberOf(value))) };
}

function checked(result: number): number {
  if (!(Math.abs(result) <= Number.MAX_SAFE_INTEGER)) {
    throw new InputError('this divides by zero, or its result is too large to be exact.');
  }
  // Adding 0 turns -0 into 0.
  return Number.isInteger(result) ? result + 0 : Number(result.toPrecision(EXACT_DIGITS));
}

function range(args: readonly unknown[], { budget, location }: Tools): number[] {
  const [start, end] = [args.length > 1 ? integerOf(args[0]) : 0, integerOf(args.at(-1))];
  const length = Math.max(end - start, 0);
  budget.spend('steps', length, location);
  return Array.from({ length }, (_, index) => start + index);
}
