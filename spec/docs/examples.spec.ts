// Import the examples' specs, so that every block that they run is registered in `claims`.
import './examples/access.ts';
import './examples/ci.ts';
import './examples/deploying.ts';
import './examples/github-action.ts';
import './examples/history.ts';
import './examples/moving-from-helm.ts';
import './examples/projects.ts';
import './examples/recipes.ts';
import './examples/templates.ts';
import './examples/troubleshooting.ts';
import './examples/tutorial.ts';
import { expect } from 'chai';
import { blocksOf, claims, PAGES } from './manual.ts';

const TRANSCRIPT = 'a transcript, whose names and times differ from run to run';
const DEVELOPMENT = "a command for davit's own development";

/** The blocks that no spec runs, each as its page, a fragment of its text, and the reason. */
const NOT_RUN = [
  ['README.md', 'npm test', DEVELOPMENT],
  ['README.md', 'npm install --global', 'installs outside the checkout; package.spec.ts installs the same tarball'],
  ['docs/installing.md', 'npm run build:binary', 'binary.spec.ts builds the same executable elsewhere'],
  [
    'docs/installing.md',
    'npm install --global',
    'installs outside the checkout; package.spec.ts installs the same tarball',
  ],
  ['CONTRIBUTING.md', 'npm test', DEVELOPMENT],
  ['docs/tutorial.md', 'npm run sandbox', "runs until it is stopped, so the tutorial's spec starts the sandbox itself"],
  ['docs/architecture.md', 'npx mocha', DEVELOPMENT],
  ['docs/reference/charts.md', 'oci://', 'a synopsis, whose three kinds of input the specs of charts deploy'],
  ['docs/reference/projects.md', 'WAVE  CLUSTER', TRANSCRIPT],
  ['docs/sandbox.md', 'helm push', DEVELOPMENT],
  ['docs/reference/commands.md', 'NAMESPACE CONTEXT', 'a synopsis, which reference.spec.ts checks'],
  ['docs/reference/commands.md', 'Plan: ', TRANSCRIPT],
  ['docs/reference/commands.md', 'Last deploy', TRANSCRIPT],
  ['docs/reference/history.md', 'TIME (UTC)', TRANSCRIPT],
  ['docs/performance.md', 'npm run -s bench', DEVELOPMENT],
  ['docs/real-node.md', 'npm run ', DEVELOPMENT],
  ['docs/sandbox.md', 'npm run ', DEVELOPMENT],
  ['docs/sandbox.md', 'npx mocha', DEVELOPMENT],
  ['docs/sandbox.md', 'startFaultProxy', 'a fragment of a spec'],
  ['docs/reference/templates.md', '_public_key', 'an outline, with placeholders for the key and the ciphertext'],
  ['docs/reference/verdicts.md', 'Failed in', TRANSCRIPT],
].map(([page, fragment]) => ({ page, fragment }));

describe("the manual's fenced blocks", () => {
  const blocks = PAGES.flatMap((page) => blocksOf(page).map((block) => ({ page, ...block })));
  const covers = (entry, { page, text }) => entry.page === page && text.includes(entry.fragment);

  it('are each run by a spec, or listed with a reason', () => {
    const entries = [...claims, ...NOT_RUN];
    expect(blocks.filter((block) => !entries.some((entry) => covers(entry, block)))).to.eql([]);
  });

  it('include every block that is listed as not run', () => {
    expect(NOT_RUN.filter((entry) => !blocks.some((block) => covers(entry, block)))).to.eql([]);
  });
});
