import * as Ruby from '@ruby/prism/src/nodes.js';
import { COMMENT, isBlank, PRINT, TEXT } from './erb.ts';
import { type Branches, branchesOf, evaluate } from './expressions/evaluate.ts';
import { format, formatComment } from './expressions/format.ts';
import { addTag } from './layout.ts';
import { writeLoop } from './loops.ts';
import { marker, markerTag, orMarker, valueOrMarker } from './markers.ts';
import { METHODS } from './expressions/methods.ts';
import { conditionTags, print } from './print.ts';
import {
  argumentsOf,
  isFunctionCall,
  parametersOf,
  someNode,
  statementsOf,
  targetName,
  Unconvertible,
} from './ruby.ts';
import { innerScope, type Scope } from './scope.ts';
import { type Block, call, not, type Value } from './expressions/values.ts';
import { forgetAssignments, variablesChanged, writeAssignments, writeLets } from './variables.ts';
import type { Position } from './yaml-position.ts';

interface RubyLoop {
  /** The code that gives the items. */
  readonly head: Ruby.Node;
  readonly collection: (scope: Scope) => Value;
  readonly parameters: Block['parameters'];
  readonly indexName?: string;
  readonly body: Ruby.Node | null;
}

const LOOPS = ['each', 'each_pair', 'each_with_index', 'each_key', 'each_value', 'times', 'upto', 'map'];
const NOWHERE: Position = {
  indent: '',
  isAlone: false,
  isInScalar: false,
  mayBeWhole: false,
  isWhole: false,
  isInFlowList: false,
  isInComment: false,
};

/** Converts statements to a draft for `layOut`. What can't be converted becomes a marker, and a problem of the file. */
export function convertStatements(statements: readonly Ruby.Node[], scope: Scope): string {
  let draft = '';
  for (const [index, node] of statements.entries()) {
    draft += commentsBefore(node.location.startOffset, scope);
    const skip = scope.loops > 0 ? skipOf(node) : undefined;
    if (skip) return draft + convertSkip(skip, statements.slice(index + 1), scope);
    draft += orMarker(node, scope, () => convertStatement(node, scope));
  }
  return draft;
}

export function commentsBefore(offset: number, scope: Scope): string {
  const { comments } = scope.file;
  const count = comments.findLastIndex((comment) => comment.offset < offset) + 1;
  return comments
    .splice(0, count)
    .map(({ text }) => silent(formatComment(text), scope))
    .join('');
}

function silent(text: string, { file }: Scope, block?: object): string {
  return addTag(file.tags, { text, type: 'silent', block });
}

/** Returns the index that erb.ts gave to a text, a comment or a printing tag. */
function indexIn(node: Ruby.CallNode): number {
  return (argumentsOf(node)[0] as Ruby.IntegerNode).value;
}

function convertStatement(node: Ruby.Node, scope: Scope): string {
  const { texts, positions } = scope.file.erb;
  if (isFunctionCall(node, TEXT)) return texts[indexIn(node)] ?? '';
  if (isFunctionCall(node, COMMENT)) return silent(formatComment(texts[indexIn(node)] ?? ''), scope);
  if (isFunctionCall(node, PRINT)) {
    return convertPrint(statementsOf(argumentsOf(node)[1]), positions[indexIn(node)] ?? NOWHERE, scope);
  }
  const loop = loopOf(node);
  if (loop) return convertLoop(loop, scope);
  const branches = branchesOf(node);
  if (branches && needsBlock(node, scope)) return convertBranches(branches, scope);
  if (someNode(node, (inner) => printsSomething(inner, scope))) {
    const name = node instanceof Ruby.CallNode ? `the block of ${node.name}` : 'this block';
    throw new Unconvertible(`${name} has no Handlebars form`);
  }
  const inner = innerScope(scope);
  const value = evaluate(node, inner);
  const lets = writeAssignments(node, inner, scope);
  const check = value.mayRaise && lets === '' ? `{{#if ${format(value, scope)}}}{{/if}}` : '';
  if (isFunctionCall(node, 'raise', 'fail')) return print(value, NOWHERE, scope);
  return commentsBefore(node.location.endOffset(), scope) + (lets || silent(check, scope));
}

function printsSomething(node: Ruby.Node, { file }: Scope): boolean {
  return isFunctionCall(node, PRINT) || (isFunctionCall(node, TEXT) && !isBlank(file.erb.texts[indexIn(node)] ?? ''));
}

/** Checks whether a conditional does more than assign variables. One that doesn't becomes `let` with inline `if`. */
function needsBlock(node: Ruby.Node, scope: Scope): boolean {
  const assigns = (inner: Ruby.Node): boolean =>
    inner.constructor.name.endsWith('WriteNode') ||
    (inner instanceof Ruby.CallNode && /^(<<|push|concat|\[\]=|\w+!)$/.test(inner.name));
  return !someNode(node, assigns) || someNode(node, (inner) => printsSomething(inner, scope));
}

/** Converts `<%= %>`, which prints the value of its last statement. */
function convertPrint(statements: readonly Ruby.Node[], position: Position, scope: Scope): string {
  const last = statements.at(-1);
  if (last === undefined) return '';
  const before = convertStatements(statements.slice(0, -1), scope) + commentsBefore(last.location.endOffset(), scope);
  return (
    before +
    orMarker(last, scope, () => {
      const inner = innerScope(scope);
      return print(evaluate(last, inner), position, scope) + writeAssignments(last, inner, scope);
    })
  );
}

function convertBranches({ arms, otherwise }: Branches, scope: Scope): string {
  const [block, before] = [{}, innerScope(scope)];
  const convertBody = (body: Ruby.Node | null): string => {
    const inner = innerScope(before);
    const draft = convertStatements(statementsOf(body), inner);
    forgetAssignments(inner, before, scope);
    return draft;
  };
  let [draft, closing] = ['', '{{/if}}'];
  for (const [index, { test, condition, body }] of arms.entries()) {
    const value = valueOrMarker(test, before, condition);
    const [open, close] = conditionTags(value, before);
    if (index === 0) closing = close;
    draft += silent(index === 0 ? open : open.replace('{{#', '{{else '), scope, block) + convertBody(body);
  }
  if (otherwise) draft += silent('{{else}}', scope, block) + convertBody(otherwise);
  return draft + silent(closing, scope, block);
}

/** Recognizes `next if CONDITION` and `next unless CONDITION`. */
function skipOf(node: Ruby.Node): Branches['arms'][number] | undefined {
  const { arms: [arm, second] = [], otherwise } = branchesOf(node) ?? {};
  const [only, more] = statementsOf(arm?.body);
  return only instanceof Ruby.NextNode && !more && !second && !otherwise ? arm : undefined;
}

function convertSkip({ test, condition }: Branches['arms'][number], rest: readonly Ruby.Node[], scope: Scope): string {
  const block = {};
  const value = scope.isLoopBody
    ? valueOrMarker(test, scope, condition)
    : marker(test, new Unconvertible('a next inside another block has no Handlebars form'), scope);
  const [open, close] = conditionTags(not(value), scope);
  return silent(open, scope, block) + convertStatements(rest, scope) + silent(close, scope, block);
}

function loopOf(node: Ruby.Node): RubyLoop | undefined {
  if (node instanceof Ruby.ForNode) {
    const targets = node.index instanceof Ruby.MultiTargetNode ? node.index.compactChildNodes() : [node.index];
    const collection = (scope: Scope): Value => evaluate(node.collection, scope);
    return { head: node.collection, collection, parameters: targets.map(targetName), body: node.statements };
  }
  if (!(
    node instanceof Ruby.CallNode &&
    node.receiver &&
    node.block instanceof Ruby.BlockNode &&
    LOOPS.includes(node.name)
  ))
    return undefined;
  const { name, receiver, block } = node;
  const collection = (scope: Scope): Value => {
    const value = evaluate(receiver, scope);
    const method = METHODS[{ each_key: 'keys', each_value: 'values', times: 'times', upto: 'upto' }[name] ?? 'dup'];
    const items = method?.(
      value,
      argumentsOf(node).map((arg) => evaluate(arg, scope)),
    );
    if (items === undefined) throw new Unconvertible(`${name} has no Handlebars form with these arguments`);
    if (!node.isSafeNavigation() || items !== value) return items;
    return { ...call('firstSet', [value, call('list', [])]), isYamlText: value.isYamlText };
  };
  const parameters = parametersOf(block);
  const loop = { head: receiver, collection, parameters, body: block.body };
  const [item = [], index] = parameters;
  return name === 'each_with_index' ? { ...loop, parameters: [item].flat(), indexName: index?.toString() } : loop;
}

function convertLoop({ head, collection, body, ...names }: RubyLoop, outer: Scope): string {
  const convertBody = (values: readonly [string, Value][], scope: Scope): string => {
    const lets = writeLets(values, scope);
    const before = innerScope(scope);
    const draft = convertStatements(statementsOf(body), { ...scope, isLoopBody: true });
    const own = values.map(([name]) => name);
    const changed = variablesChanged(scope, before).find((name) => outer.locals.has(name) && !own.includes(name));
    if (changed === undefined) return lets + draft;
    const error = new Unconvertible(`a loop that changes ${changed} for its next turn has no Handlebars form`);
    return markerTag(head, error, outer) + lets + draft;
  };
  const source = valueOrMarker(head, outer, collection, (value) => (value.type === 'pipeline' ? value.source : value));
  return writeLoop({ ...names, collection: source, body: convertBody }, outer);
}
