import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../support/cli.ts';
import { PAGES, proseOf } from './manual.ts';

/** Returns the anchors of a page's headings, as GitHub generates them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

const resolves = ({ target, anchor }) =>
  existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));

describe("the manual's links", () => {
  for (const page of PAGES) {
    it(`all resolve in ${page}`, () => {
      expect(linksOf(page).filter((link) => !resolves(link))).to.eql([]);
    });
  }

  it('lead from the README to every page', () => {
    const linked = ['README.md', ...linksOf('README.md').map(({ target }) => target)];
    expect(PAGES.filter((page) => !linked.includes(page))).to.eql([]);
  });
});
