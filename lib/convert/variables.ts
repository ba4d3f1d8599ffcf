import type * as Ruby from '@ruby/prism/src/nodes.js';
import { PRINT } from './erb.ts';
import { formatPairs, freshName, localName } from './expressions/format.ts';
import { addTag } from './layout.ts';
import { Unconvertible } from './ruby.ts';
import { changedNames, type Scope } from './scope.ts';
import { orNil, path, type Value } from './expressions/values.ts';

/** Writes a `let` for each variable that a statement assigned in `inner`, and defines them in `scope`. */
export function writeAssignments(statement: Ruby.Node, inner: Scope, scope: Scope): string {
  const rest = Buffer.from(scope.file.erb.ruby).subarray(statement.location.endOffset()).toString();
  const values = changedNames(inner, scope).map((name): [string, Value] => [name, inner.locals.get(name) as Value]);
  // In a loop, code above the statement can read the variable too.
  const needed = values.filter(
    ([name, value]) => usesOf(name, rest).length > 0 || value.mayRaise || (scope.loops > 0 && scope.locals.has(name)),
  );
  return writeLets(needed, scope, (name) => usesOf(name, rest).every((use) => use.startsWith(PRINT)));
}

/** Defines variables, all at once as far as their values are concerned: none sees the new value of another. */
export function writeLets(
  values: readonly (readonly [string, Value])[],
  scope: Scope,
  isOnlyPrinted: (name: string) => boolean = () => false,
): string {
  const written = values.map(([name, value]) => {
    const isAlias = value.type === 'path' && value.from === 'local' && value.keys.join('.') === localName(name);
    if (value.type === 'pipeline' || isAlias) return { name, value, pair: undefined };
    const [pair] = formatPairs([['_', isOnlyPrinted(name) && !value.mayBeNil ? value : orNil(value)]], scope, '');
    return { name, value, pair: pair?.slice('_='.length) };
  });
  const tags = written.map(({ name, value, pair }, index) => {
    if (pair === undefined) {
      scope.locals.set(name, value);
      return '';
    }
    const isReadLater = written.slice(index + 1).some((later) => usesOf(localName(name), later.pair ?? '').length > 0);
    // A pipeline is written only where it is used, so the names in it must keep their values until then.
    const hasPipeline = [...scope.locals.values()].some(
      (local) => !(local instanceof Unconvertible) && local.type === 'pipeline',
    );
    const own =
      isReadLater || (hasPipeline && scope.locals.has(name)) ? freshName(localName(name), scope) : localName(name);
    const { kind, mayBeNil, isYamlText } = value;
    scope.locals.set(`|${own}|`, path('local', own)).set(name, path('local', own, { kind, mayBeNil, isYamlText }));
    return addTag(scope.file.tags, { text: `{{let ${own}=${pair}}}`, type: 'silent' });
  });
  return tags.join('');
}

/** Marks the variables that a block assigned. A `let` ends with its block, so reading them afterwards is an error. */
export function forgetAssignments(inner: Scope, before: Scope, scope: Scope): void {
  for (const name of variablesChanged(inner, before)) {
    const message = `${name} is set inside a block that also prints, and a local name ends with its block. Set it above, with (if CONDITION A B)`;
    scope.locals.set(name, new Unconvertible(message));
  }
}

export function variablesChanged(inner: Scope, before: Scope): string[] {
  return changedNames(inner, before).filter((name) => !name.startsWith('|'));
}

/** Finds the name in code. A use that only prints the variable is returned with the call that prints it. */
function usesOf(name: string, code: string): string[] {
  return code.match(new RegExp(`${PRINT}\\(\\d+, \\(\\s*${name}\\s*\\)\\)|(?<!\\w)${name}(?!\\w)`, 'g')) ?? [];
}
