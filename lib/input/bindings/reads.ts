import { partialsCalledBy, type PartialScope, withInlinePartials } from '../handlebars/partials.ts';
import { type Block, isBlock, isPartialCall, namedArguments, type Program, writtenName } from '../handlebars/syntax.ts';

/** The keys that lead from the top of the bindings to a value. An empty path means all the bindings. */
export type KeyPath = readonly string[];

type Expression = hbs.AST.Expression;
type Call = Pick<hbs.AST.SubExpression, 'path' | 'params' | 'hash'>;

/**
 * Returns the bindings that a template or its partials may read, in any branch. It may return too many: a name inside a
 * loop is included although it may be a field of the item.
 */
export function pathsReadBy(template: Program, partials: PartialScope): KeyPath[] {
  const paths: KeyPath[] = [];
  const visited = { top: new Set<Program>(), nested: new Set<Program>() };

  /** `depth` counts the blocks and partials that have changed what `this` is. */
  function visit(program: Program | undefined, outer: PartialScope, depth: number): void {
    const seen = depth === 0 ? visited.top : visited.nested;
    if (program === undefined || seen.has(program)) return;
    seen.add(program);
    const scope = withInlinePartials(outer, program);
    for (const node of program.body) {
      for (const name of partialNamesIn(node)) {
        for (const called of partialsCalledBy({ name }, scope)) visit(called.program, called.scope, depth);
      }
      if (isBlock(node)) {
        paths.push(...pathsInArguments(node, depth));
        const changesContext = ['each', 'with'].includes(writtenName(node.path));
        visit(node.program, scope, changesContext ? depth + 1 : depth);
        visit(node.inverse, scope, depth);
      } else if (isPartialCall(node)) {
        paths.push(...pathsInArguments(node, depth));
        if (node.name.type === 'SubExpression') paths.push(...pathsIn(node.name, depth));
        for (const called of partialsCalledBy(node, scope))
          visit(called.program, called.scope, depth + node.params.length);
        // The partial may have been visited already, with another caller's block.
        visit(node.program, scope, depth);
      } else if (node.type === 'MustacheStatement') {
        const call = node as hbs.AST.MustacheStatement;
        paths.push(
          ...(call.params.length + namedArguments(call).length > 0
            ? pathsInCall(call as Call, depth)
            : pathsInName(call.path, depth)),
        );
      } else if (node.type === 'DecoratorBlock') {
        visit((node as hbs.AST.DecoratorBlock).program, scope, depth + 1);
      }
    }
  }

  visit(template, partials, 0);
  return paths;
}

/** Checks whether one path is a prefix of the other, as with `image` and `image.tag`. */
export function overlap(a: KeyPath, b: KeyPath): boolean {
  return a.every((key, index) => index >= b.length || key === b[index]);
}

/** Returns the names that `include` and `partial` are given in a tag. Any that is not a literal counts as computed. */
function partialNamesIn(node: hbs.AST.Node): Expression[] {
  const { path, params = [], hash } = node as Partial<Call>;
  const inner = [...params, ...namedArguments({ hash }).map(({ value }) => value)].flatMap(partialNamesIn);
  const [name] = params;
  if (!path || !name || !['include', 'partial'].includes(writtenName(path))) return inner;
  return [name.type === 'StringLiteral' ? name : { ...name, type: 'SubExpression' }, ...inner];
}

/** Handlebars looks up a literal that stands alone, so `{{"my key"}}` reads a binding. */
function pathsInName(node: Expression, depth: number): KeyPath[] {
  return node.type.endsWith('Literal') ? [[writtenName(node)]] : pathsIn(node, depth);
}

function pathsIn(node: Expression, depth: number): KeyPath[] {
  if (node.type === 'SubExpression') return pathsInCall(node as hbs.AST.SubExpression, depth);
  const keys = keysOf(node);
  if (keys === undefined) return [];
  const { data: isRoot, depth: levelsUp } = node as hbs.AST.PathExpression;
  return keys.length > 0 || isRoot || levelsUp >= depth ? [keys] : [];
}

function pathsInCall(call: Call, depth: number): KeyPath[] {
  const [map, key] = call.params;
  const keys = map && writtenName(call.path) === 'lookup' ? keysOf(map) : undefined;
  if (keys === undefined || key === undefined) return pathsInArguments(call, depth);
  return key.type.endsWith('Literal') ? [[...keys, writtenName(key)]] : [keys, ...pathsIn(key, depth)];
}

function pathsInArguments(call: Pick<Block, 'params' | 'hash'>, depth: number): KeyPath[] {
  return [...call.params, ...namedArguments(call).map(({ value }) => value)].flatMap((node) => pathsIn(node, depth));
}

/** Returns the keys of a path, without `this`, `../` or `@root`. Returns undefined for literals and `@index` etc. */
function keysOf(node: Expression): KeyPath | undefined {
  if (node.type !== 'PathExpression') return undefined;
  const { data, parts } = node as hbs.AST.PathExpression;
  if (!data) return parts;
  return parts[0] === 'root' ? parts.slice(1) : undefined;
}
