import { stripVTControlCharacters } from 'node:util';

/** Removes what could control a terminal, or be read as a CI system's command, from logs and other untrusted text. */
export function sanitize(text: string): string {
  const printable = stripVTControlCharacters(text).replaceAll(/[^\P{Cc}\t]|\p{Bidi_Control}/gu, '\uFFFD');
  return printable.replaceAll(/##(?=\w*\[)/g, '# #');
}
