import * as Ruby from '@ruby/prism/src/nodes.js';
import { COMMENT, TEXT } from '../erb.ts';
import { format } from './format.ts';
import { FUNCTIONS, isDefined } from './functions.ts';
import { METHODS, plus, range } from './methods.ts';
import {
  argumentsOf,
  isFunctionCall,
  nameOf,
  parametersOf,
  statementsOf,
  targetName,
  Unconvertible,
  unconvertible,
} from '../ruby.ts';
import { changedNames, innerScope, parameterValues, read, type Scope } from '../scope.ts';
import { REGEXP, STRING_METHODS } from './string-methods.ts';
import {
  asCall,
  asString,
  at,
  type Block,
  call,
  choose,
  combine,
  concat,
  either,
  equals,
  literal,
  NIL,
  not,
  orNil,
  type Pair,
  path,
  truthOf,
  type Value,
} from './values.ts';

/** The arms of an `if`, `unless` or `case`. */
export interface Branches {
  readonly arms: readonly {
    readonly test: Ruby.Node;
    readonly condition: (scope: Scope) => Value;
    readonly body: Ruby.Node | null;
  }[];
  readonly otherwise: Ruby.Node | null;
}

/** The methods that change their receiver, with the methods that return the same result as a copy. */
const MUTATORS = new Map([
  ['<<', 'push'],
  ['push', 'push'],
  ['concat', '+'],
  ['[]=', '[]='],
  ['merge!', 'merge'],
  ['deep_merge!', 'deep_merge'],
]);

/**
 * Converts Ruby that prints nothing into an expression. An assignment changes `scope`, in which the variable then stands
 * for the assigned expression.
 */
export function evaluate(node: Ruby.Node | null, scope: Scope): Value {
  if (node === null) return NIL;
  const name = nameOf(node);
  // Ruby has seen an assignment to this name, so it is nil until then, unless it is a binding too.
  if (node instanceof Ruby.LocalVariableReadNode) return read(node.name, scope, 'maybe');
  if (name !== undefined && !scope.file.methods.has(name)) return variable(name, scope);
  if (node instanceof Ruby.DefNode) return defineMethod(node, scope);
  if (node instanceof Ruby.CallNode) return evaluateCall(node, scope);
  if (node instanceof Ruby.AndNode || node instanceof Ruby.OrNode) return evaluateLogic(node, scope);
  if (node instanceof Ruby.DefinedNode) return evaluateDefined(node, scope);
  if (node instanceof Ruby.StatementsNode || node instanceof Ruby.ParenthesesNode || node instanceof Ruby.ElseNode) {
    return statementsOf(node).reduce<Value>((previous, statement) => {
      if (previous.mayRaise)
        throw new Unconvertible('a raise among other statements of one value has no Handlebars form');
      return evaluate(statement, scope);
    }, NIL);
  }
  const branches = branchesOf(node);
  if (branches) return evaluateBranches(branches, scope);
  const value = evaluateLiteral(node, scope) ?? evaluateAssignment(node, scope);
  if (value === undefined) throw unconvertible(node);
  return value;
}

/** Converts Ruby that is only tested for being true. */
export function evaluateCondition(node: Ruby.Node, scope: Scope): Value {
  const [only, second] = statementsOf(node);
  if (only && only !== node && !second) return evaluateCondition(only, scope);
  if (!(node instanceof Ruby.AndNode || node instanceof Ruby.OrNode)) return truthOf(evaluate(node, scope));
  const name = node instanceof Ruby.AndNode ? 'and' : 'or';
  const left = evaluateCondition(node.left, scope);
  const right = withoutAssignments(scope, (inner) => evaluateCondition(node.right, inner));
  // The helpers evaluate both sides, and so would fail where the left side guards the right.
  if (right.mayRaise || guards(left, right, scope)) {
    return name === 'and' ? choose(left, right, literal(false)) : choose(left, literal(true), right);
  }
  return call(name, [...(asCall(left, name)?.args ?? [left]), right], 'boolean');
}

export function branchesOf(node: Ruby.Node): Branches | undefined {
  if (node instanceof Ruby.UnlessNode) {
    const condition = (scope: Scope): Value => not(evaluateCondition(node.predicate, scope));
    return { arms: [{ test: node.predicate, condition, body: node.statements }], otherwise: node.elseClause };
  }
  if (node instanceof Ruby.IfNode) {
    const condition = (scope: Scope): Value => evaluateCondition(node.predicate, scope);
    const rest = (node.subsequent && branchesOf(node.subsequent)) ?? { arms: [], otherwise: node.subsequent };
    return { ...rest, arms: [{ test: node.predicate, condition, body: node.statements }, ...rest.arms] };
  }
  if (!(node instanceof Ruby.CaseNode)) return undefined;
  const arms = (node.conditions as Ruby.WhenNode[]).map(({ conditions, statements }) => ({
    test: conditions[0] ?? node,
    condition: (scope: Scope): Value => {
      const matches = conditions.map((pattern) => matchOf(node.predicate, pattern, scope));
      return matches.length === 1 ? (matches[0] as Value) : call('or', matches, 'boolean');
    },
    body: statements,
  }));
  return { arms, otherwise: node.elseClause };
}

/** Runs `convert`, and throws if the Ruby assigns a variable where Handlebars has no place for a `let`. */
export function withoutAssignments(scope: Scope, convert: (inner: Scope) => Value): Value {
  const inner = innerScope(scope);
  const value = convert(inner);
  if (changedNames(inner, scope).length > 0)
    throw new Unconvertible('an assignment inside an expression has no Handlebars form');
  return value;
}

function matchOf(subject: Ruby.Node | null, pattern: Ruby.Node, scope: Scope): Value {
  if (subject === null) return evaluateCondition(pattern, scope);
  const [value, expected] = [evaluate(subject, scope), evaluate(pattern, scope)];
  return asCall(expected, 'range') ? call('contains', [expected, value], 'boolean') : equals(value, expected);
}

/** Checks whether the left side tests that something exists which the right side then uses. */
function guards(left: Value, right: Value, scope: Scope): boolean {
  const tested = format(left, scope);
  if (tested.includes('(isDefined ')) return true;
  const isHarmless = asCall(right, 'isSet')?.args[0]?.type === 'path';
  const namesIn = (text: string): string[] => text.replaceAll(/\(\w+|"[^"]*"|@root/g, '').match(/[a-z_]\w*/gi) ?? [];
  const sharesName = namesIn(format(right, scope)).some((name) => namesIn(tested).includes(name));
  return !isHarmless && sharesName && /\((isSet|contains|length|typeOf) | null\)/.test(tested);
}

function variable(name: string, scope: Scope): Value {
  const { partialName, project } = scope.file;
  if (scope.locals.has(name)) return read(name, scope);
  if (/^[A-Z]/.test(name)) throw new Unconvertible(`the constant ${name} has no Handlebars form`);
  if (name === 'raise') return FUNCTIONS.raise?.([], scope) as Value;
  if (name === 'locals' && partialName !== undefined) {
    if (project.calledWithMap.has(partialName)) {
      throw new Unconvertible('locals has no Handlebars form in a partial that is called with a computed map');
    }
    return path('local', '@arguments', { kind: 'map', mayBeNil: true, isYamlText: project.yamlTextArguments.size > 0 });
  }
  const value = read(name, scope);
  return name === 'current_sha' || name === 'deployment_id' ? { ...value, kind: 'text' } : value;
}

function evaluateDefined({ value }: Ruby.DefinedNode, scope: Scope): Value {
  const name = nameOf(statementsOf(value)[0]);
  if (name === undefined || /^[A-Z@]/.test(name)) throw new Unconvertible('defined? is converted only for a variable');
  return isDefined(evaluate(value, scope));
}

function evaluateLogic(node: Ruby.AndNode | Ruby.OrNode, scope: Scope): Value {
  const left = evaluate(node.left, scope);
  const right = withoutAssignments(scope, (inner) => evaluate(node.right, inner));
  if (left.kind === 'boolean' && right.kind === 'boolean') return evaluateCondition(node, scope);
  if (node instanceof Ruby.OrNode) return either(left, right);
  // `defined?` gives nil where the helper gives false.
  return choose(truthOf(left), right, asCall(left, 'isDefined') ? NIL : left);
}

/** Evaluates both sides. A variable that either side assigns gets the value of the side that is chosen. */
function evaluateBranches({ arms: [arm, ...arms], otherwise }: Branches, scope: Scope): Value {
  if (arm === undefined) return evaluate(otherwise, scope);
  const condition = arm.condition(scope);
  const [yes, no] = [innerScope(scope), innerScope(scope)];
  const value = choose(condition, evaluate(arm.body, yes), evaluateBranches({ arms, otherwise }, no));
  for (const name of new Set([...changedNames(yes, scope), ...changedNames(no, scope)])) {
    scope.locals.set(name, choose(condition, read(name, yes, 'maybe'), read(name, no, 'maybe')));
  }
  return value;
}

function evaluateLiteral(node: Ruby.Node, scope: Scope): Value | undefined {
  if (node instanceof Ruby.NilNode) return NIL;
  if (node instanceof Ruby.TrueNode || node instanceof Ruby.FalseNode) return literal(node instanceof Ruby.TrueNode);
  if (node instanceof Ruby.IntegerNode) return Number.isSafeInteger(node.value) ? literal(node.value) : undefined;
  if (node instanceof Ruby.FloatNode) return { ...literal(node.value), kind: 'float' };
  if (node instanceof Ruby.StringNode || node instanceof Ruby.SymbolNode) return stringOf(node.unescaped);
  if (node instanceof Ruby.InterpolatedStringNode || node instanceof Ruby.InterpolatedSymbolNode) {
    return concat(node.parts.map((part) => evaluate(part, scope)));
  }
  if (node instanceof Ruby.EmbeddedStatementsNode) return evaluate(node.statements, scope);
  if (node instanceof Ruby.ImplicitNode) return evaluate(node.value, scope);
  if (node instanceof Ruby.ArrayNode)
    return combine(
      'list',
      node.elements.map((item) => orNil(evaluate(item, scope))),
      'list',
    );
  if (node instanceof Ruby.HashNode || node instanceof Ruby.KeywordHashNode) return evaluateHash(node.elements, scope);
  if (!(node instanceof Ruby.RangeNode)) return undefined;
  const start = node.left ? evaluate(node.left, scope) : literal(0);
  const end = node.right ? evaluate(node.right, scope) : literal(-1);
  return range(start, node.right && node.isExcludeEnd() ? end : plus(end, literal(1)));
}

function stringOf({ value, validEncoding }: Ruby.RubyString): Value {
  if (!validEncoding || /[\uFDD0-\uFDD3]/.test(value))
    throw new Unconvertible("the string has characters that a template can't hold");
  return literal(value);
}

function evaluateHash(elements: readonly Ruby.Node[], scope: Scope): Value {
  const entries = elements.map((element): Value => {
    if (element instanceof Ruby.AssocSplatNode) return evaluate(element.value, scope);
    const { key, value } = element as Ruby.AssocNode;
    return entry(evaluate(key, scope), evaluate(value, scope));
  });
  const maps = entries.map((value) => asCall(value, 'dict'));
  if (maps.includes(undefined)) return entries.length === 1 ? (entries[0] as Value) : combine('assign', entries, 'map');
  if (maps.every((map) => map?.args.length === 0))
    return combine(
      'dict',
      [],
      'map',
      maps.flatMap((map) => map?.named ?? []),
    );
  const flatten = ([key, value]: Pair): Value[] => [literal(key), value];
  return combine(
    'dict',
    maps.flatMap((map) => [...(map?.args ?? []), ...(map?.named.flatMap(flatten) ?? [])]),
    'map',
  );
}

/** Returns a map of one key. */
function entry(key: Value, value: Value): Value {
  const name = asString(key);
  return name && /^[^\]\\\n@]+$/.test(name)
    ? combine('dict', [], 'map', [[name, orNil(value)]])
    : combine('dict', [key, orNil(value)], 'map');
}

function evaluateAssignment(node: Ruby.Node, scope: Scope): Value | undefined {
  if (
    node instanceof Ruby.LocalVariableWriteNode ||
    node instanceof Ruby.ConstantWriteNode ||
    node instanceof Ruby.InstanceVariableWriteNode
  ) {
    return assign(node.name, evaluate(node.value, scope), scope);
  }
  if (node instanceof Ruby.LocalVariableOrWriteNode) {
    return assign(node.name, either(read(node.name, scope, 'maybe'), evaluate(node.value, scope)), scope);
  }
  if (node instanceof Ruby.LocalVariableOperatorWriteNode) {
    return assign(
      node.name,
      callMethod(node.binaryOperator, read(node.name, scope), [evaluate(node.value, scope)]),
      scope,
    );
  }
  if (!(node instanceof Ruby.MultiWriteNode) || node.rest) return undefined;
  const list = evaluate(node.value, scope);
  for (const [index, target] of node.lefts.entries()) {
    assign(targetName(target), asCall(list, 'list')?.args[index] ?? at(list, literal(index)), scope);
  }
  return list;
}

function assign(name: string, value: Value, scope: Scope): Value {
  scope.locals.set(name, value);
  return value;
}

function evaluateCall(node: Ruby.CallNode, scope: Scope): Value {
  // Only white space and comments get here, from between the tags of a run of assignments.
  if (isFunctionCall(node, TEXT, COMMENT)) return NIL;
  const holder = nameOf(node.receiver);
  const isModule = holder !== undefined && /^([A-Z]|binding$)/.test(holder) && !scope.locals.has(holder);
  const name = isModule ? `${holder}.${node.name}` : node.name;
  const isFunction = isModule || node.receiver === null;
  const method = isFunction ? scope.file.methods.get(name) : undefined;
  if (method) return method(argumentsOf(node).map((arg) => evaluate(arg, scope)));
  if (isFunction && !Object.hasOwn(FUNCTIONS, name)) throw new Unconvertible(`${name} has no Handlebars form`);
  const receiver = isFunction ? NIL : evaluate(node.receiver, scope);
  const args = argumentsOf(node).map((arg, index) => evaluateArgument(arg, node.name, index, scope));
  const block = blockOf(node.block, scope);
  if (isFunction) return FUNCTIONS[name]?.(args, scope, block) ?? refuseArguments(name);
  const copying = MUTATORS.get(name);
  if (copying && holder !== undefined) return assign(holder, mutated(copying, receiver, args), scope);
  const result = callMethod(name, receiver, args, block);
  return node.isSafeNavigation() ? choose(not(equals(receiver, NIL)), result, NIL) : result;
}

/** Records a method that the template defines. Each call is replaced by its body, which sees only its parameters. */
function defineMethod({ name, parameters, body }: Ruby.DefNode, { file }: Scope): Value {
  let isRunning = false;
  file.methods.set(name, (args) => {
    if (isRunning) throw new Unconvertible(`${name} calls itself, which has no Handlebars form`);
    file.project.budget.spend('steps', body?.location.length ?? 1, file.path);
    const scope: Scope = { file, locals: new Map(), loops: 0 };
    isRunning = true;
    try {
      for (const [index, parameter] of (parameters?.compactChildNodes() ?? []).entries()) {
        const isOptional = parameter instanceof Ruby.OptionalParameterNode;
        const value = args[index] ?? (isOptional ? evaluate(parameter.value, scope) : NIL);
        scope.locals.set(isOptional ? parameter.name : targetName(parameter), value);
      }
      const result = evaluate(body, scope);
      if ([...scope.locals.keys()].some((local) => local.startsWith('@'))) {
        throw new Unconvertible(`${name} sets instance variables, which has no Handlebars form`);
      }
      return result;
    } finally {
      isRunning = false;
    }
  });
  return NIL;
}

function evaluateArgument(node: Ruby.Node, method: string, index: number, scope: Scope): Value {
  if (
    node instanceof Ruby.RegularExpressionNode &&
    index === 0 &&
    ['gsub', 'sub', '=~', '!~', 'match?'].includes(method)
  ) {
    if (node.closingLoc.length === 1) return call(REGEXP, [stringOf(node.unescaped)]);
  }
  // These take a class, of which only the name matters.
  if (['raise', 'fail', 'is_a?', 'kind_of?'].includes(method) && node instanceof Ruby.ConstantReadNode)
    return literal(node.name);
  return evaluate(node, scope);
}

function mutated(method: string, receiver: Value, args: readonly Value[]): Value {
  const [key = NIL, value = NIL] = args;
  if (method === '[]=') return combine('assign', [receiver, entry(key, value)], 'map');
  if (method !== 'push') return callMethod(method, receiver, args);
  return receiver.kind === 'text'
    ? concat([receiver, ...args])
    : plus(receiver, combine('list', args.map(orNil), 'list'));
}

function callMethod(name: string, receiver: Value, args: readonly Value[], block?: Block): Value {
  const table = [METHODS, STRING_METHODS].find((methods) => Object.hasOwn(methods, name));
  if (table === undefined) throw new Unconvertible(`the method ${name} has no Handlebars form`);
  return table[name]?.(receiver, args, block) ?? refuseArguments(name);
}

function refuseArguments(name: string): never {
  throw new Unconvertible(`${name} has no Handlebars form with these arguments`);
}

function blockOf(node: Ruby.Node | null, outer: Scope): Block | undefined {
  if (node === null) return undefined;
  if (node instanceof Ruby.BlockArgumentNode && node.expression instanceof Ruby.SymbolNode) {
    const method = node.expression.unescaped.value;
    return { parameters: [], apply: ([item = NIL]) => callMethod(method, item, []) };
  }
  if (!(node instanceof Ruby.BlockNode)) throw unconvertible(node);
  const [parameters, captured] = [parametersOf(node), innerScope(outer)];
  return {
    parameters,
    apply(args) {
      const scope = innerScope(captured);
      for (const [name, value] of parameterValues(parameters, args)) scope.locals.set(name, value);
      const before = innerScope(scope);
      const result = evaluate(node.body, scope);
      if (changedNames(scope, before).some((name) => captured.locals.has(name))) {
        throw new Unconvertible('a block that changes a variable outside it has no Handlebars form');
      }
      return result;
    },
  };
}
