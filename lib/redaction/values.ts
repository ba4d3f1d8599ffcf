import { isDeepStrictEqual } from 'node:util';
import type { FieldChange } from '../events.ts';
import { isFields } from '../resource/object.ts';
import { HIDDEN, type Redact, REDACTED } from './redactor.ts';

// Redacts the values of objects other than Secrets, and the changes to them.

/** Redacts every string in a tree. A Secret's value may have been pasted into any object. */
export function redactValue(value: unknown, redact: Redact, key = ''): unknown {
  if (typeof value === 'string') return isDigestOfSecret(key, value) ? REDACTED : redact(value);
  if (typeof value === 'number' && redact(String(value)) === REDACTED) return REDACTED;
  if (Array.isArray(value)) return value.map((item) => redactValue(item, redact));
  if (!isFields(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, redactValue(child, redact, name)]));
}

/** Charts annotate pods with a digest of their Secret, such as `checksum/secret`. Guesses can be tested against that. */
function isDigestOfSecret(key: string, value: string): boolean {
  return (
    /^[\da-f]{32,128}$/.test(value) &&
    /checksum|hash|digest|sha/i.test(key) &&
    /secret|credential|password|token/i.test(key)
  );
}

/** Redacts both sides of a change. What a secret replaces is probably the old secret, which the run may not know. */
export function redactChange(change: FieldChange, redact: Redact): FieldChange {
  const { path, ...sides } = change;
  // The first search has to take every known Secret apart, and a plan of thousands of them may need no other.
  if (Object.values(sides).every((value) => value === HIDDEN)) return change;
  const redacted = Object.entries(sides).map(([side, value]): [string, unknown] => [
    side,
    redactValue(value, redact, path),
  ]);
  const shown: FieldChange = { path, ...Object.fromEntries(redacted) };
  const hasSecret = (side: 'before' | 'after'): boolean => !isDeepStrictEqual(shown[side], change[side]);
  if (!('before' in change) || !hasSecret('after') || isDeepStrictEqual(shown.before, shown.after)) return shown;
  if (!hasSecret('before')) return { ...shown, before: REDACTED };

  const oldText = linesIn(change.before).join('\n');
  const newSecrets = linesIn(change.after).flatMap((line) => hiddenPartsOf(line, redact));
  if (newSecrets.every((secret) => oldText.includes(secret))) return shown;
  const newLines = new Set(linesIn(shown.after));
  const hideReplacedLines: Redact = (text) =>
    text
      .split('\n')
      .map((line) => (newLines.has(line) ? line : REDACTED))
      .join('\n');
  return { ...shown, before: redactValue(shown.before, hideReplacedLines) };
}

function linesIn(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number') return String(value).split('\n');
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(linesIn) : [];
}

/** Returns the parts of a text that `redact` replaces. */
function hiddenPartsOf(text: string, redact: Redact): string[] {
  const [first = '', ...rest] = redact(text).split(REDACTED);
  let position = first.length;
  return rest.map((visible, index) => {
    const end = index === rest.length - 1 ? text.length - visible.length : text.indexOf(visible, position + 1);
    const hidden = end > position ? text.slice(position, end) : text;
    position = end + visible.length;
    return hidden;
  });
}
