/** Holds what the targets of one run can share, such as decrypted files and compiled templates. */
export type Cache = Map<string, unknown>;

/** Returns what `compute` returned for this key before. Without a cache, it just calls `compute`. */
export function cached<Value>(cache: Cache | undefined, key: string, compute: () => Value): Value {
  if (cache === undefined) return compute();
  if (!cache.has(key)) cache.set(key, compute());
  return cache.get(key) as Value;
}
