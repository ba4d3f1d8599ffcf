import { inputErrorAt } from '../../errors.ts';
import type { Hook, Notes } from './runtime.ts';
import { type Block, MAX_NESTING, TOO_DEEP } from './syntax.ts';

export interface Template {
  readonly path: string;
  readonly lines: () => readonly string[];
  /** Stores a hook's note, and gives the key that the compiled code finds it by. */
  readonly keep: (note: Notes[Hook]) => string;
}

/** Where a tag stands: its `file:line`, and how many blocks and parentheses are around it. */
export interface Site {
  readonly template: Template;
  readonly place: string;
  readonly nesting: number;
  /** The names that the blocks around it define with `as |name|`. */
  readonly blockParams: readonly string[];
  /** The block whose condition it is part of. */
  readonly block?: Block;
  /** Whether it is inside a raw block. */
  readonly isRaw?: boolean;
}

const loc = { source: '', start: { line: 0, column: 0 }, end: { line: 0, column: 0 } };

export function inside(site: Site): Site {
  if (site.nesting < MAX_NESTING) return { ...site, nesting: site.nesting + 1 };
  throw inputErrorAt(site.place, `${TOO_DEEP}.`);
}

/** The syntax tree of a call to a hook. */
export function hook<Name extends Hook>(
  name: Name,
  { template }: Site,
  note: Notes[Name],
  ...args: hbs.AST.Expression[]
): hbs.AST.Expression {
  const path = { type: 'PathExpression', parts: [name], original: name, loc };
  const key = { type: 'StringLiteral', value: template.keep(note), loc };
  return { type: 'SubExpression', path, params: [key, ...args], loc } as hbs.AST.Expression;
}
