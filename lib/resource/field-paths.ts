import { isFields, valueAt } from './object.ts';

/** The way to a field, as `plan` prints it. A key stands as it is, and a list's item as `[name]` or `[index]`. */
export type PrintedPath = readonly string[];

const SEGMENT = String.raw`[\w-]+|"(?:[^"\\]|\\["\\])+"`;
const ITEM = String.raw`\[[^\]]+\]`;
const PATH = String.raw`(?:${SEGMENT})(?:\.(?:${SEGMENT})|${ITEM})*`;

/** Reads a comma-separated list such as `spec.containers[web].image, metadata.labels."a.b/c"`. */
export function parsePaths(text: string): PrintedPath[] | undefined {
  if (!new RegExp(String.raw`^\s*${PATH}(?:\s*,\s*${PATH})*\s*,?\s*$`).test(text)) return undefined;
  return [...text.matchAll(new RegExp(PATH, 'g'))].map(([path]) =>
    [...path.matchAll(new RegExp(`${SEGMENT}|${ITEM}`, 'g'))].map(([segment]) =>
      segment.startsWith('"') ? segment.slice(1, -1).replaceAll(/\\(.)/g, '$1') : segment,
    ),
  );
}

/** The rest of those paths that lead through this key. */
export function pathsBelowKey(paths: readonly PrintedPath[], key: string): PrintedPath[] {
  return paths.filter(([first]) => first === key).map(([, ...rest]) => rest);
}

/** The rest of those paths that lead through this item of a list. */
export function pathsBelowItem(paths: readonly PrintedPath[], item: unknown, index: number): PrintedPath[] {
  const name = valueAt(item, 'name');
  const segments = typeof name === 'string' ? [`[${name}]`, `[${index}]`] : [`[${index}]`];
  return segments.flatMap((segment) => pathsBelowKey(paths, segment));
}

export function endsHere(paths: readonly PrintedPath[]): boolean {
  return paths.some((path) => path.length === 0);
}

export function withoutPaths<Tree>(tree: Tree, paths: readonly PrintedPath[] = []): Tree {
  if (paths.length === 0) return tree;
  const rest = (child: unknown, below: readonly PrintedPath[]): unknown[] =>
    endsHere(below) ? [] : [withoutPaths(child, below)];
  if (Array.isArray(tree)) return tree.flatMap((item, index) => rest(item, pathsBelowItem(paths, item, index))) as Tree;
  if (!isFields(tree)) return tree;
  const entries = Object.entries(tree).flatMap(([key, child]) =>
    rest(child, pathsBelowKey(paths, key)).map((value) => [key, value]),
  );
  return Object.fromEntries(entries) as Tree;
}
