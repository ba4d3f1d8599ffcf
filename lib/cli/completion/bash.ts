import { type Quote, splitShellWords } from '../../util/shell-words.ts';
import type { Candidate } from './candidates.ts';

// zsh and fish split a command line and quote a candidate themselves. bash splits words at `:`, `=` and `@`, which
// the names of contexts contain, and inserts a candidate as it is. So its script sends the line, and gets quoted text.

/** Returns the words after `davit`. The last is the one under the cursor, and may be empty. */
export function wordsOfBashLine(line: string): string[] {
  const { words, endsInWord } = splitShellWords(line);
  return [...words, ...(endsInWord ? [] : [''])].slice(1);
}

/** Returns, for each candidate, the text to put in place of `replaced`, which is the end of the line. */
export function bashReplies(candidates: readonly Candidate[], line: string, replaced: string): string[] {
  const { words, endsInWord, openQuote } = splitShellWords(line.slice(0, line.length - replaced.length));
  const kept = endsInWord ? (words.at(-1) ?? '') : '';
  return candidates.map(({ word }) => escaped(word.slice(kept.length), openQuote));
}

function escaped(text: string, openQuote: Quote | undefined): string {
  if (openQuote === undefined) return text.replaceAll(/[^\w@%+=:,./\P{ASCII}-]/gu, '\\$&');
  // In double quotes, a backslash stops the history expansion of `!`, but stays in the word.
  const inside =
    openQuote === "'"
      ? text.replaceAll("'", String.raw`'\''`)
      : text.replaceAll(/["\\$`]/g, '\\$&').replaceAll('!', String.raw`"\!"`);
  // bash closes the quote, unless the text seems to do that already.
  return inside.endsWith(openQuote) ? inside + openQuote : inside;
}
