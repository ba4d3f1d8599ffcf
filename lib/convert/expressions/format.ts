import { RESERVED_NAMES } from '../../input/handlebars/locals.ts';
import { Unconvertible } from '../ruby.ts';
import type { Scope } from '../scope.ts';
import type { Call, Literal, Pair, Path, Value } from './values.ts';

/** A little below the limit on the length of a tag. */
const MAX_LENGTH = 9000;
const WRAP_LENGTH = 90;
const PLAIN_KEY = /^(?!(true|false|null|undefined|else)$)[A-Za-z_][\w-]*$/;

/** Writes an expression as it stands in an argument. Long maps and lists are spread over lines below `indent`. */
export function format(value: Value, scope: Scope, indent = ''): string {
  if (value.type === 'literal') return formatLiteral(value);
  if (value.type === 'path') return formatPath(value, scope);
  if (value.type === 'call') return `(${formatCall(value, scope, indent)})`;
  throw new Unconvertible('the result of map, select or reject can only be looped over, or joined and printed');
}

/** Writes an expression as a tag that prints it. */
export function formatTag(value: Value, scope: Scope, indent: string): string {
  const text = format(value, scope, indent);
  if (value.type === 'call' && value.args.length + value.named.length === 0) return `{{toJson ${text}}}`;
  return `{{${text.startsWith('(') ? text.slice(1, -1) : text}}}`;
}

export function formatPairs(pairs: readonly Pair[], scope: Scope, indent: string): string[] {
  return pairs.map(([key, value]) => `${formatKey(key)}=${format(value, scope, indent)}`);
}

export function formatComment(text: string): string {
  return text.includes('}}') ? `{{!-- ${text.trim().replaceAll(/--(~?\}\})/g, '-- $1')} --}}` : `{{! ${text.trim()} }}`;
}

/** Returns the Handlebars name of a Ruby variable. `last` would hide the `@last` of a loop. */
export function localName(name: string): string {
  const plain = name.replace(/^@/, '');
  return RESERVED_NAMES.has(plain) || plain === 'last' || plain !== name ? `${plain}_` : plain;
}

export function isNameInUse(name: string, { locals }: Scope): boolean {
  return locals.has(name) || locals.has(`|${name}|`);
}

/** Returns a name that the template's Ruby doesn't use. */
export function freshName(wanted: string, scope: Scope): string {
  const isTaken = (name: string): boolean =>
    isNameInUse(name, scope) || new RegExp(`\\b${name}\\b`).test(scope.file.erb.ruby);
  let name = wanted;
  for (let number = 2; isTaken(name); number++) name = `${wanted}${number}`;
  return name;
}

function formatCall({ helper, args, named }: Call, scope: Scope, indent: string): string {
  const isCollection = helper === 'list' || helper === 'dict';
  const inner = isCollection ? `${indent}  ` : indent;
  const words = [helper, ...args.map((arg) => format(arg, scope, inner)), ...formatPairs(named, scope, inner)];
  const line = words.join(' ');
  if (line.length > MAX_LENGTH) throw new Unconvertible('the expression is too long for one tag');
  return isCollection && line.length > WRAP_LENGTH ? words.join(`\n${inner}`) : line;
}

function formatLiteral({ value }: Literal): string {
  if (typeof value !== 'string') return String(value);
  // Handlebars has no escape for a backslash, so a final one would escape the closing quote.
  if (value.endsWith('\\')) throw new Unconvertible('a string in Handlebars cannot end in a backslash');
  if (value.includes('\r')) throw new Unconvertible('a string in Handlebars cannot hold a carriage return');
  return value.includes('"') && !value.includes("'") ? `'${value}'` : `"${value.replaceAll('"', '\\"')}"`;
}

function formatKey(key: string): string {
  return PLAIN_KEY.test(key) || key.startsWith('@') ? key : `[${key}]`;
}

function formatPath({ from, keys }: Path, scope: Scope): string {
  const written = keys.map((key, index) => (index > 0 && key.startsWith('@') ? `[${key}]` : formatKey(key))).join('.');
  if (from === 'local' || (from === 'binding' && scope.loops === 0)) return written;
  const context = contextOf(scope);
  if (from === 'maybe' && (context === '@root' || context === '..')) {
    // After these, the first key counts as a name that must exist.
    return keys.reduce(
      (holder, key) => `(lookup ${holder} ${formatLiteral({ type: 'literal', value: key })})`,
      context,
    );
  }
  return `${context}${context === '..' ? '/' : '.'}${written}`;
}

/** Returns the expression for the bindings, which in a partial include its arguments. A loop hides them. */
function contextOf(scope: Scope): string {
  if (scope.loops === 0) return 'this';
  if (scope.file.partialName === undefined) return '@root';
  // Handlebars miscounts `../../` when the items of two nested loops are equal.
  return scope.loops === 1 ? '..' : (scope.file.contextName ??= freshName('outer', scope));
}
