import { stripVTControlCharacters } from 'node:util';

/** Logs and status messages are anyone's text. They may not steer the terminal, or pass for a CI system's commands. */
export function inert(text: string): string {
  const printable = stripVTControlCharacters(text).replaceAll(/[^\P{Cc}\t]|\p{Bidi_Control}/gu, '\uFFFD');
  return printable.replaceAll(/##(?=\w*\[)/g, '# #');
}
