export type Quote = '"' | "'";

export interface ShellWords {
  readonly words: readonly string[];
  /** The quote that is still open at the end of the text. */
  readonly openQuote: Quote | undefined;
  /** Whether one more character would belong to the last word. */
  readonly endsInWord: boolean;
}

/** Inside double quotes, a backslash escapes only these. */
const ESCAPABLE_IN_DOUBLE_QUOTES = /["\\$`]/;

/**
 * Splits text into words by a POSIX shell's rules for quotes and backslashes, and expands nothing. The text may end
 * anywhere, as a command line does while it is being typed.
 */
export function splitShellWords(text: string): ShellWords {
  const words: string[] = [];
  let word: string | undefined;
  let openQuote: Quote | undefined;
  for (let at = 0; at < text.length; at++) {
    const [character, next] = [text.charAt(at), text.charAt(at + 1)];
    const isEscape =
      character === '\\' && (openQuote === undefined || (openQuote === '"' && ESCAPABLE_IN_DOUBLE_QUOTES.test(next)));
    if (isEscape) {
      at++;
      if (next !== '\n') word = (word ?? '') + next;
    } else if (character === openQuote) {
      openQuote = undefined;
    } else if (openQuote === undefined && (character === '"' || character === "'")) {
      openQuote = character;
      word ??= '';
    } else if (openQuote === undefined && /[ \t\r\n]/.test(character)) {
      if (word !== undefined) words.push(word);
      word = undefined;
    } else {
      word = (word ?? '') + character;
    }
  }
  return { words: word === undefined ? words : [...words, word], openQuote, endsInWord: word !== undefined };
}
