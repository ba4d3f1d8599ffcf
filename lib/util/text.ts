import leven from 'leven';

/** Joins at most `limit` names and counts the rest: `a, b and 3 more`. */
export function summarizeNames(names: readonly string[], limit: number): string {
  const shown = names.slice(0, limit).join(', ');
  return names.length > limit ? `${shown} and ${names.length - limit} more` : shown;
}

/** Returns the known word that `word` is most likely a typo of, or undefined if none is close. */
export function closestMatch(word: string, known: readonly string[]): string | undefined {
  const limit = Math.max(2, word.length / 3);
  const scored = known.map((name) => ({ name, edits: leven(word.toLowerCase(), name.toLowerCase()) }));
  return scored.filter(({ edits }) => edits <= limit).sort((a, b) => a.edits - b.edits)[0]?.name;
}

/** Writes a number of a million or more as Go prints a float64: 20240101 is `2.0240101e+07`. */
export function asGoFloat(value: number): string {
  return value.toExponential().replace(/\+(\d)$/, '+0$1');
}
