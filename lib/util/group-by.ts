/** Groups items by key. It is `Map.groupBy`, with a type which says that no group is empty. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  return Map.groupBy(items, (item) => keyOf(item)) as Map<Key, [Item, ...Item[]]>;
}
