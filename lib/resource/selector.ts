import type { Labels } from './object.ts';

export const SELECTOR_FORM = 'key=value pairs separated by commas';

const PAIR = /^\s*([\w][\w./-]*)\s*=\s*([\w.-]*)\s*$/;

/** Parses `key=value` pairs. Returns undefined for `!=`, `==`, set expressions, and a key with two different values. */
export function parseSelector(text: string): Labels | undefined {
  const pairs = text.split(',').map((pair) => PAIR.exec(pair)?.slice(1) as [string, string] | undefined);
  if (!pairs.every((pair) => pair !== undefined)) return undefined;
  const labels = Object.fromEntries(pairs);
  return pairs.every(([key, value]) => labels[key] === value) ? labels : undefined;
}

/** Formats labels as a selector. The pairs are sorted, so the same labels always produce the same text. */
export function formatSelector(labels: Labels): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join(',');
}
