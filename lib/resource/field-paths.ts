import { isFields, valueAt } from './object.ts';

/** The path of a field, as `plan` prints it. Each segment is a map key, or a list item as `[name]` or `[index]`. */
export type PrintedPath = readonly string[];

const SEGMENT = String.raw`[\w-]+|"(?:[^"\\]|\\["\\])+"`;
const ITEM = String.raw`\[[^\]]+\]`;
const PATH = String.raw`(?:${SEGMENT})(?:\.(?:${SEGMENT})|${ITEM})*`;

/**
 * Parses a list such as `spec.containers[web].image, metadata.labels."a.b/c"`. Returns undefined if it is malformed.
 */
export function parsePaths(text: string): PrintedPath[] | undefined {
  if (!new RegExp(String.raw`^\s*${PATH}(?:\s*,\s*${PATH})*\s*,?\s*$`).test(text)) return undefined;
  return [...text.matchAll(new RegExp(PATH, 'g'))].map(([path]) =>
    [...path.matchAll(new RegExp(`${SEGMENT}|${ITEM}`, 'g'))].map(([segment]) =>
      segment.startsWith('"') ? segment.slice(1, -1).replaceAll(/\\(.)/g, '$1') : segment,
    ),
  );
}

/** Returns the paths that start with this key, without that first segment. */
export function pathsBelowKey(paths: readonly PrintedPath[], key: string): PrintedPath[] {
  return paths.filter(([first]) => first === key).map(([, ...rest]) => rest);
}

/** Returns the paths that start with this list item, by name or by index, without that first segment. */
export function pathsBelowItem(paths: readonly PrintedPath[], item: unknown, index: number): PrintedPath[] {
  const name = valueAt(item, 'name');
  const segments = typeof name === 'string' ? [`[${name}]`, `[${index}]`] : [`[${index}]`];
  return segments.flatMap((segment) => pathsBelowKey(paths, segment));
}

/** Checks whether any path has no segments left, and so refers to the current field itself. */
export function endsHere(paths: readonly PrintedPath[]): boolean {
  return paths.some((path) => path.length === 0);
}

export function withoutPaths<Tree>(tree: Tree, paths: readonly PrintedPath[] = []): Tree {
  if (paths.length === 0) return tree;
  const unlessRemoved = (child: unknown, below: readonly PrintedPath[]): unknown[] =>
    endsHere(below) ? [] : [withoutPaths(child, below)];
  if (Array.isArray(tree))
    return tree.flatMap((item, index) => unlessRemoved(item, pathsBelowItem(paths, item, index))) as Tree;
  if (!isFields(tree)) return tree;
  const entries = Object.entries(tree).flatMap(([key, child]) =>
    unlessRemoved(child, pathsBelowKey(paths, key)).map((value) => [key, value]),
  );
  return Object.fromEntries(entries) as Tree;
}
