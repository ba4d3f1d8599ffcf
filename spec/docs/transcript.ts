import { expect } from 'chai';

/** The level and time that davit puts before each line of progress, unless it runs at a terminal. */
const LOG_PREFIX = /^\[[A-Z]+\]\[[^\]]*\]\t/gm;

/** Turns a shown line into a pattern. `…` matches any text, and alone on a line it matches any number of lines. */
const patternOf = (line: string) =>
  line === '…' ? '(.*\\n)*?' : `${line.split('…').map(RegExp.escape).join('.*')}\\n`;

/** Expects the output to contain the lines that the manual shows, in order and with no others between them. */
export function expectToShow(output: string, shown: string): void {
  const lines = shown.split('\n').filter(Boolean);
  const actual = output.replaceAll(LOG_PREFIX, '');
  const isShown = new RegExp(`^${lines.map(patternOf).join('')}`, 'm').test(actual);
  expect(isShown, `The manual shows:\n${shown}\nThe output was:\n${actual}\n`).to.equal(true);
}
