import { bashReplies, wordsOfBashLine } from './bash.ts';
import { type Candidate, candidatesFor, type DefineProgram } from './candidates.ts';
import { SCRIPTS, type Shell } from './scripts.ts';

/**
 * Returns what `davit completion` prints. Without `words`, that is the shell's script. The script calls the command
 * again at each Tab, with the words so far, and gets the line `files`, or the line `words` and one candidate a line.
 */
export async function completion(shell: Shell, words: readonly string[], define: DefineProgram): Promise<string> {
  if (words.length === 0) return SCRIPTS[shell];
  const [line = '', replaced = ''] = words;
  const candidates = await candidatesFor(shell === 'bash' ? wordsOfBashLine(line) : words, define);
  if (candidates === 'files') return 'files\n';
  const lines = shell === 'bash' ? bashReplies(candidates, line, replaced) : candidates.map(withDescription);
  return `${['words', ...lines].join('\n')}\n`;
}

function withDescription({ word, description }: Candidate): string {
  return description ? `${word}\t${description}` : word;
}
