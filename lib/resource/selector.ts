import type { Labels } from './object.ts';

export const SELECTOR_FORM = 'key=value pairs with commas between them';

const PAIR = /^\s*([\w][\w./-]*)\s*=\s*([\w.-]*)\s*$/;

/** Equality only: `!=`, `==` and set expressions give nothing, and neither does a key with two values. */
export function parseSelector(text: string): Labels | undefined {
  const pairs = text.split(',').map((pair) => PAIR.exec(pair)?.slice(1) as [string, string] | undefined);
  if (!pairs.every((pair) => pair !== undefined)) return undefined;
  const labels = Object.fromEntries(pairs);
  return pairs.every(([key, value]) => labels[key] === value) ? labels : undefined;
}

/** The same text for the same labels, in whatever order they were given. */
export function formatSelector(labels: Labels): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join(',');
}
