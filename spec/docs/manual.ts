// Reads the manual's pages, code blocks and tables.
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../support/cli.ts';

const FENCED = /^( *)(`{3,})(\w*).*\n([^]*?)^\1\2$/gm;

export const PAGES = ['README.md', 'CONTRIBUTING.md', ...globSync('docs/**/*.md', { cwd: ROOT }).sort()];

const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');

export const proseOf = (page) => textOf(page).replaceAll(FENCED, '');

export const blocksOf = (page) =>
  [...textOf(page).matchAll(FENCED)].map(([, indent, , language, text]) => ({
    language,
    text: text.replaceAll(new RegExp(`^${indent}`, 'gm'), ''),
  }));

/** Returns the inline code spans of `text`. */
export const codeIn = (text: string) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);

/** Returns the rows, as arrays of cells, of the table whose first column has this heading. */
export function tableOf(page, heading) {
  const cellsOf = (row) =>
    row
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map((cell) => cell.trim().replaceAll('\\|', '|'));
  const tables = (proseOf(page).match(/(^\|.*\n)+/gm) ?? []).map((table) => table.trim().split('\n').map(cellsOf));
  const matching = tables.filter(([[first]]) => first === heading);
  expect(matching, `tables of ${page} headed ${heading}`).to.have.length(1);
  return matching[0].slice(2);
}

export const claims: { page: string; fragment: string }[] = [];

/**
 * Registers the one fenced block of `page` that contains `fragment` as tested, and returns a function that reads it.
 * Call it while specs are being defined, so that the block is registered even if its spec is filtered out.
 */
export function example(page: string, fragment: string): () => string {
  claims.push({ page, fragment });
  return () => {
    const matching = blocksOf(page).filter(({ text }) => text.includes(fragment));
    expect(matching, `blocks of ${page} with "${fragment}"`).to.have.length(1);
    return matching[0].text;
  };
}
