import { format, freshName, isNameInUse, localName } from './expressions/format.ts';
import { addTag } from './layout.ts';
import { Unconvertible } from './ruby.ts';
import { innerScope, parameterValues, type Scope } from './scope.ts';
import { type Block, call, path, truthOf, type Value } from './expressions/values.ts';

export interface Loop {
  readonly collection: Value;
  /** The parameters of the Ruby block, without the index. */
  readonly parameters: Block['parameters'];
  /** The name for the item's position. It is empty if the body needs the position but has no name for it. */
  readonly indexName?: string;
  /** Converts the body, given the values of the block's parameters. */
  readonly body: (values: readonly [name: string, value: Value][], scope: Scope) => string;
}

/** Writes an `{{#each}}`. The steps of `map` and `select` before the loop move into its body. */
export function writeLoop({ collection, parameters, indexName, body }: Loop, outer: Scope): string {
  const { source, steps } = collection.type === 'pipeline' ? collection : { source: collection, steps: [] };
  if (indexName !== undefined && steps.some(({ action }) => action === 'select')) {
    throw new Unconvertible('counting or joining the items that select or reject leaves has no Handlebars form');
  }
  const scope = innerScope(outer, outer.loops + 1);
  const tag = (text: string, block: object): string => addTag(scope.file.tags, { text, type: 'silent', block });
  const first = steps[0]?.block.parameters ?? parameters;
  // The code doesn't show whether two parameters take a map's entry or a list's pair. A map is far more common.
  const isMap = source.kind === 'map' || (first.length === 2 && source.kind !== 'list');
  const nameAt = (index: number, fallback: string): string => {
    const wanted = first[index];
    if (typeof wanted !== 'string' || first.length !== (isMap ? 2 : 1)) return freshName(fallback, outer);
    // The parameter of a step is not in scope in Ruby's loop, so it must not hide a name that the loop can use.
    return steps.length === 0 || !isNameInUse(wanted, outer) ? localName(wanted) : freshName(wanted, outer);
  };
  const names = isMap ? [nameAt(1, 'value'), nameAt(0, 'key')] : [nameAt(0, 'item')];
  // No Ruby variable can have these keys. They keep an inner loop from choosing the same names.
  for (const name of names) scope.locals.set(`|${name}|`, path('local', name));
  let items: Value[] = names.map((name) => path('local', name, { isYamlText: source.isYamlText })).reverse();
  const loop = {};
  const hasIndex = indexName !== undefined && indexName !== '';
  const head = `{{#each ${format(source, outer)} as |${[...names, ...(hasIndex && !isMap ? [localName(indexName)] : [])].join(' ')}|}}`;
  let [opening, closing] = [tag(head, loop), tag('{{/each}}', loop)];
  for (const { action, block } of steps) {
    const result = block.apply(items);
    const filter = {};
    if (action === 'map') items = [result];
    else
      [opening, closing] = [
        opening + tag(`{{#if ${format(truthOf(result), scope)}}}`, filter),
        tag('{{/if}}', filter) + closing,
      ];
  }
  const args = items.length > 1 && parameters.length === 1 ? [call('list', items, 'list')] : items;
  const values = parameterValues(parameters, args);
  if (hasIndex) values.push([indexName, path('local', isMap ? '@index' : localName(indexName), { kind: 'integer' })]);
  return opening + body(values, scope) + closing;
}
