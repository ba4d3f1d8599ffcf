import type { ParseResult } from '@ruby/prism/src/deserialize.js';
import * as Ruby from '@ruby/prism/src/nodes.js';
import { parsePrism } from '@ruby/prism/src/parsePrism.js';
import { readPackageFile } from '../util/package-file.ts';

/** Prism's own declaration leaves the type of `value` unresolved. */
export type RubyParser = (source: string) => Omit<ParseResult, 'value'> & { readonly value: Ruby.ProgramNode };

/** The part of WebAssembly's API that is used here. TypeScript has it only among the browser's types. */
declare const WebAssembly: {
  compile: (bytes: Uint8Array) => Promise<object>;
  instantiate: (module: object, imports: object) => Promise<{ exports: { _initialize?: () => void } }>;
};

/** Thrown for Ruby that has no Handlebars form. Its message names the construct, and never quotes a value. */
export class Unconvertible extends Error {}

/** Loads Ruby's own parser. It only builds a syntax tree, and can't run the code. */
export async function loadRubyParser(): Promise<RubyParser> {
  const wasm = readPackageFile('@ruby/prism/src/prism.wasm');
  // Prism's own loader uses node:wasi, which prints a warning. Parsing needs no system calls, so they do nothing.
  const imports = { wasi_snapshot_preview1: new Proxy({}, { get: () => () => 0 }) };
  const { exports } = await WebAssembly.instantiate(await WebAssembly.compile(wasm), imports);
  exports._initialize?.();
  return (source) => parsePrism(exports, Buffer.from(source));
}

/** Returns the statements of a body, a branch or a pair of parentheses. */
export function statementsOf(node: Ruby.Node | null | undefined): readonly Ruby.Node[] {
  if (node instanceof Ruby.StatementsNode) return node.body;
  if (node instanceof Ruby.ParenthesesNode) return statementsOf(node.body);
  if (node instanceof Ruby.ElseNode) return statementsOf(node.statements);
  return node ? [node] : [];
}

export function argumentsOf(node: Ruby.CallNode): readonly Ruby.Node[] {
  return node.arguments_?.arguments_ ?? [];
}

/** Checks for a call that has no receiver, such as `partial "web"`. */
export function isFunctionCall(
  node: Ruby.Node | null | undefined,
  ...names: string[]
): node is Ruby.CallNode & { receiver: null } {
  return node instanceof Ruby.CallNode && node.receiver === null && names.includes(node.name);
}

/** Returns the name of a variable or a constant. To the parser, a binding is a call without arguments. */
export function nameOf(node: Ruby.Node | null | undefined): string | undefined {
  if (node instanceof Ruby.LocalVariableReadNode || node instanceof Ruby.ConstantReadNode) return node.name;
  if (node instanceof Ruby.InstanceVariableReadNode) return node.name;
  if (node instanceof Ruby.ItLocalVariableReadNode) return 'it';
  if (node instanceof Ruby.ConstantPathNode) return node.location.slice().replace(/^::/, '');
  const isBare = node instanceof Ruby.CallNode && !node.receiver && !node.arguments_ && !node.block && !node.openingLoc;
  return isBare ? node.name : undefined;
}

/** Returns the names of a block's parameters. Those that unpack an item, as in `|(key, value), index|`, are a list. */
export function parametersOf({ parameters }: Ruby.BlockNode): (string | string[])[] {
  if (parameters instanceof Ruby.ItParametersNode) return ['it'];
  if (parameters instanceof Ruby.NumberedParametersNode) return ['_1', '_2'].slice(0, parameters.maximum);
  const list = parameters instanceof Ruby.BlockParametersNode ? parameters.parameters : null;
  return (list?.compactChildNodes() ?? []).map((node) =>
    node instanceof Ruby.MultiTargetNode ? node.compactChildNodes().map(targetName) : targetName(node),
  );
}

export function targetName(node: Ruby.Node): string {
  if (node instanceof Ruby.RequiredParameterNode || node instanceof Ruby.LocalVariableTargetNode) return node.name;
  throw unconvertible(node);
}

export function someNode(node: Ruby.Node, test: (node: Ruby.Node) => boolean): boolean {
  return test(node) || node.compactChildNodes().some((child) => someNode(child, test));
}

/** Makes the error for a kind of syntax, named after the parser's class: a WhileNode is Ruby's "while". */
export function unconvertible(node: Ruby.Node): Unconvertible {
  const words = node.constructor.name.replace(/Node$/, '').replaceAll(/(?<=.)[A-Z]/g, ' $&');
  return new Unconvertible(`Ruby's "${words.toLowerCase()}" syntax has no Handlebars form`);
}
