import { format, formatPairs, formatTag, freshName } from './expressions/format.ts';
import { addTag } from './layout.ts';
import { writeLoop } from './loops.ts';
import { Unconvertible } from './ruby.ts';
import type { Scope } from './scope.ts';
import {
  asCall,
  asNumber,
  asString,
  type Call,
  call,
  literal,
  NIL,
  orEmpty,
  type Value,
} from './expressions/values.ts';
import type { Position } from './yaml-position.ts';

/**
 * Converts `<%= value %>`. ERB prints text that YAML then parses, while davit substitutes a value after parsing. So
 * the strings that the Ruby spells out become text of the template, where YAML reads them as it did before.
 */
export function print(value: Value, position: Position, scope: Scope): string {
  if (value.type === 'literal')
    return value.kind === 'float' ? floatText(Number(value.value)) : String(value.value ?? '');
  const special = value.type === 'call' ? printCall(value, position, scope) : undefined;
  if (special !== undefined) return special;
  if (value.kind === 'float' && !position.isWhole) {
    throw new Unconvertible('Ruby prints a fraction as 2.0 where davit prints 2. Round it, or write the text out');
  }
  // A line that was commented out may read a key that has since gone.
  const shown = orEmpty(position.isInComment && value.mayBeMissing ? { ...value, mayBeNil: true } : value);
  const typed =
    shown.isYamlText && position.mayBeWhole && !position.isInComment && shown.kind !== 'list'
      ? call('unquote', [shown])
      : shown;
  return addTag(scope.file.tags, { text: formatTag(typed, scope, position.indent), type: 'value' });
}

/** Returns the tags that open and close a block for a condition. */
export function conditionTags(condition: Value, scope: Scope): [open: string, close: string] {
  const negated = asCall(condition, 'not')?.args[0];
  const name = negated ? 'unless' : 'if';
  return [`{{#${name} ${format(negated ?? condition, scope)}}}`, `{{/${name}}}`];
}

function floatText(number: number): string {
  return Number.isInteger(number) ? number.toFixed(1) : String(number);
}

function amongText(position: Position): Position {
  return { ...position, isAlone: false, mayBeWhole: false, isWhole: false, isInFlowList: false };
}

/** Prints the calls that need more than one tag, or another tag than the helper's. */
function printCall(value: Call, position: Position, scope: Scope): string | undefined {
  const [first = NIL, second = NIL, third = NIL] = value.args;
  switch (value.helper) {
    case 'concat':
      return value.args.map((part) => print(part, positionOfPart(value.args, part, position), scope)).join('');
    case 'if':
      return isInlineChoice(second) && isInlineChoice(third) ? undefined : printChoice(value, position, scope);
    case 'join':
      return printJoined(first, second, position, scope);
    case 'toOrderedJson':
      if (first.type === 'call' && first.helper === 'partial') return printPartial(first, position, scope);
      if (!position.isWhole) return undefined;
      if (first.type !== 'pipeline') return print({ ...value, helper: 'toJson' }, position, scope);
      return `[${printItems(first, ', ', (item, inner) => print(call('toJson', [item]), position, inner), scope)}]`;
    case 'indent':
      // davit needs no help to indent a value of several lines, but the tag must stand where the value starts.
      if (!position.isAlone || position.indent !== '') return undefined;
      return (
        ' '.repeat(Math.max(asNumber(second) ?? 0, 0)) + print(first, { ...amongText(position), isAlone: true }, scope)
      );
    case 'replace':
      return asString(second) === '\n' && asString(third) === `\n${position.indent}`
        ? print(first, position, scope)
        : undefined;
    default:
      return undefined;
  }
}

/** A part of a string can be a whole value if the string is a piece of YAML, as "port: #{port}" is. */
function positionOfPart(parts: readonly Value[], part: Value, position: Position): Position {
  if (parts.length === 1) return position;
  const mayBeWhole = !position.isInScalar && /[:-] $/.test(asString(parts[parts.indexOf(part) - 1]) ?? '');
  return { ...amongText(position), mayBeWhole };
}

function isInlineChoice(value: Value): boolean {
  if (value.type === 'call')
    return value.helper === 'if'
      ? value.args.slice(1).every(isInlineChoice)
      : !['concat', 'toOrderedJson', 'join', 'indent'].includes(value.helper) && !value.mayBeNil;
  const isPlainText = /^[\w./:@-]*$/.test(asString(value) ?? '');
  return !value.mayBeNil && (value.type !== 'literal' || (!value.isYamlText && isPlainText && value.kind !== 'float'));
}

function printChoice({ args: [condition = NIL, ...sides] }: Call, position: Position, scope: Scope): string {
  const block = {};
  const tag = (text: string): string => addTag(scope.file.tags, { text, type: 'silent', block });
  const [yes = '', no = ''] = sides.map((side) => print(side, position, scope));
  const isSwapped = yes === '' && no !== '';
  const [open, close] = conditionTags(isSwapped ? call('not', [condition]) : condition, scope);
  const parts =
    isSwapped || no === '' ? [tag(open), yes + no, tag(close)] : [tag(open), yes, tag('{{else}}'), no, tag(close)];
  // A partial can hold whole documents only if it has a line to itself.
  return parts.join(position.isAlone && !position.isInScalar ? `\n${position.indent}` : '');
}

function printPartial({ args: [name = NIL, context], named }: Call, position: Position, scope: Scope): string {
  const { file, loops } = scope;
  const written = asString(name);
  // A computed name must be in parentheses.
  const target = /^[a-z_][\w-]*(\/[a-z_][\w-]*)*$/i.test(written ?? '')
    ? written
    : format(name.type === 'path' ? call('concat', [name]) : name, scope);
  // In krane a partial sees only its arguments and the bindings, and not its caller's arguments or a loop's item.
  const own = context
    ? [format(context, scope, position.indent)]
    : file.partialName !== undefined || loops > 0
      ? ['@root']
      : [];
  const text = `{{> ${[target, ...own, ...formatPairs(named, scope, position.indent)].join(' ')}}}`;
  const partial = addTag(file.tags, { text, type: 'partial' });
  // Inside a string, krane's partial is one line of JSON. That is what davit gives if the line has another tag.
  return position.isAlone && position.isInScalar
    ? partial + addTag(file.tags, { text: '{{! as JSON }}', type: 'value' })
    : partial;
}

/** Prints a joined list as a loop, if it is computed or if its separator is YAML's syntax. */
function printJoined(list: Value, separator: Value, position: Position, scope: Scope): string | undefined {
  const text = asString(separator);
  const isSyntax = /["'\n]/.test(text ?? '') || (position.isInFlowList && text?.includes(','));
  if (text === undefined || (list.type !== 'pipeline' && !isSyntax)) return undefined;
  const each = { ...amongText(position), mayBeWhole: position.isInFlowList };
  return printItems(list, text, (item, inner) => print(item, each, inner), scope);
}

function printItems(
  list: Value,
  separator: string,
  printItem: (item: Value, scope: Scope) => string,
  outer: Scope,
): string {
  const block = {};
  const tag = (text: string): string => addTag(outer.file.tags, { text, type: 'silent', block });
  const between = separator && tag('{{#unless @last}}') + separator + tag('{{/unless}}');
  return writeLoop(
    {
      collection: list.type === 'pipeline' ? list : { ...list, kind: 'list' },
      parameters: [freshName('item', outer)],
      indexName: separator === '' ? undefined : '',
      body: ([[, item] = ['', literal('')]], scope) => printItem(item, scope) + between,
    },
    outer,
  );
}
