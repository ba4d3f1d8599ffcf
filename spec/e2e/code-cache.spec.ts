import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT, start } from '../support/cli.ts';

const LOADER = join(ROOT, 'exe/load.js');
const BUNDLES = join(ROOT, 'dist/cli');
const { compileBundle } = createRequire(import.meta.url)(LOADER);
const read = (name) => readFileSync(join(BUNDLES, name));

/** Returns whether V8 was given a cache for the main bundle, when `change` is applied to one file. */
function getsCache(changed, change) {
  const script = compileBundle((name) => (name === changed ? change(read(name)) : read(name)), 'main.js');
  return script.cachedDataRejected !== undefined;
}

describe('the code cache', () => {
  /** Returns `cachedDataRejected` of each bundle. V8's flags must be the defaults, so it runs in a new process. */
  async function rejections(before = '') {
    const program = `${before}
      const [loader, folder, ...names] = process.argv.slice(1);
      const read = (name) => fs.readFileSync(path.join(folder, name));
      JSON.stringify(names.map((name) => require(loader).compileBundle(read, name).cachedDataRejected ?? 'not used'));`;
    const names = readdirSync(BUNDLES).filter((name) => name.endsWith('.js'));
    return [...new Set(JSON.parse((await start(process.execPath, ['-p', program, LOADER, BUNDLES, ...names])).stdout))];
  }

  it('of every bundle is accepted by the Node that built it', async () => {
    expect(await rejections()).to.eql([false]);
  });

  it('is not used by another build of Node', async () => {
    const another =
      "Object.defineProperty(process, 'versions', { value: { ...process.versions, node: '26.0.0-other' } });";
    expect(await rejections(another)).to.eql(['not used']);
  });

  const middleOf = (bytes) => bytes.length >> 1;
  const corruptions = {
    'has zeros in the middle': (bytes) => bytes.fill(0, middleOf(bytes), middleOf(bytes) + 4096),
    'has one bit flipped': (bytes) => bytes.fill(bytes[middleOf(bytes)] ^ 1, middleOf(bytes), middleOf(bytes) + 1),
    'is truncated': (bytes) => bytes.subarray(0, middleOf(bytes)),
    'is empty': () => Buffer.alloc(0),
    'is missing': () => read('missing'),
  };
  for (const [name, corrupt] of Object.entries(corruptions)) {
    it(`is not used if it ${name}`, () => {
      expect([getsCache('main.js.cache', (bytes) => bytes), getsCache('main.js.cache', corrupt)]).to.eql([true, false]);
    });
  }

  it('is not used if the bundle has been patched, although its length is the same', () => {
    expect(getsCache('main.js', (bytes) => Buffer.from(String(bytes).replace('Succeeded', 'SUCCEEDED')))).to.equal(
      false,
    );
  });
});
