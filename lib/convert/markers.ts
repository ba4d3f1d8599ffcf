import * as Ruby from '@ruby/prism/src/nodes.js';
import { restoreErb } from './erb.ts';
import { withoutAssignments } from './expressions/evaluate.ts';
import { format, formatComment, localName } from './expressions/format.ts';
import { addTag } from './layout.ts';
import { Unconvertible } from './ruby.ts';
import type { Scope } from './scope.ts';
import { call, literal, path, type Value } from './expressions/values.ts';

const MAX_CODE_LENGTH = 2000;

/** Runs `convert`. If the Ruby can't be converted, it returns a marker instead. */
export function orMarker(node: Ruby.Node, scope: Scope, convert: () => string): string {
  try {
    return convert();
  } catch (error) {
    if (!(error instanceof Unconvertible)) throw error;
    // The variable is reported once, and not again wherever it is read.
    if (node instanceof Ruby.LocalVariableWriteNode) scope.locals.set(node.name, path('local', localName(node.name)));
    return markerTag(node, error, scope);
  }
}

/** Like `orMarker`, for the value that opens a block. The block's body can then still be converted. */
export function valueOrMarker(
  node: Ruby.Node,
  scope: Scope,
  convert: (scope: Scope) => Value,
  written = (value: Value): Value => value,
): Value {
  try {
    const value = withoutAssignments(scope, convert);
    format(written(value), scope);
    return value;
  } catch (error) {
    if (!(error instanceof Unconvertible)) throw error;
    return marker(node, error, scope);
  }
}

/** Records a problem, and returns a call that fails to render and that holds the Ruby code. */
export function marker(node: Ruby.Node, { message }: Unconvertible, { file }: Scope): Value {
  file.problems.push({ line: node.location.startLine(), message });
  const code = restoreErb(node.location.slice(), file.erb.texts).slice(0, MAX_CODE_LENGTH);
  return call('unconverted', [literal(code.endsWith('\\') ? `${code} ` : code)], 'boolean');
}

/** Records a problem, and returns a tag that fails to render, followed by the Ruby code in a comment. */
export function markerTag(node: Ruby.Node, error: Unconvertible, scope: Scope): string {
  scope.file.problems.push({ line: node.location.startLine(), message: error.message });
  const code = formatComment(restoreErb(node.location.slice(), scope.file.erb.texts));
  return addTag(scope.file.tags, {
    text: `{{unconverted ${format(literal(error.message), scope)}}}${code}`,
    type: 'value',
  });
}
