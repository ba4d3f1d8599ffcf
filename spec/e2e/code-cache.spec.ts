import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { exited } from '../support/stage.ts';

describe('the code cache', () => {
  let folder: string;
  let cache: string;
  let intact: Buffer;
  const caches = () => readdirSync(join(folder, 'dist')).filter((name) => name.includes('.cache'));
  async function run() {
    const result = await start(join(folder, 'exe/davit'), ['version']);
    expect([exited(0, result), result.stdout.startsWith('davit ')]).to.eql(['', true]);
  }

  before(async () => {
    folder = folderWith({});
    for (const path of ['exe', 'dist/cli.cjs']) cpSync(join(ROOT, path), join(folder, path), { recursive: true });
    await run();
    cache = join(folder, 'dist', caches()[0]!);
    intact = readFileSync(cache);
  });

  const middle = () => intact.length >> 1;
  const corruptions = {
    'has zeros in the middle': () => writeFileSync(cache, Buffer.from(intact).fill(0, middle(), middle() + 4096)),
    'has one bit flipped': () =>
      writeFileSync(
        cache,
        intact.map((byte, at) => (at === middle() ? byte ^ 1 : byte)),
      ),
    'is truncated': () => writeFileSync(cache, intact.subarray(0, middle())),
    'is empty': () => writeFileSync(cache, ''),
    'is a folder': () => mkdirSync(join(cache, 'inner'), { recursive: true }),
  };
  for (const [name, corrupt] of Object.entries(corruptions)) {
    it(`is ignored and replaced if it ${name}`, async () => {
      rmSync(cache, { recursive: true });
      corrupt();
      const identity = () => `${statSync(cache).ino} ${statSync(cache).mtimeMs}`;
      const corrupted = identity();
      await run();
      const replaced = identity();
      await run();
      expect(replaced).not.to.equal(corrupted);
      expect([identity(), caches().length]).to.eql([replaced, 1]);
    });
  }
});
