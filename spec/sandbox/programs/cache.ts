import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const SCRATCH_PREFIX = '.installing-';
const ABANDONED_AFTER_MS = 6 * 60 * 60 * 1000;

/**
 * `install` works in a scratch folder and returns where it put the files. They arrive in `folder` by one rename,
 * so an interrupted or concurrent install never leaves part of them there.
 */
export async function fillOnce(
  folder: string,
  names: readonly string[],
  install: (scratch: string) => Promise<string>,
): Promise<void> {
  const isComplete = () => names.every((name) => existsSync(join(folder, name)));
  if (isComplete()) return;

  const cache = dirname(folder);
  await mkdir(cache, { recursive: true });
  await removeAbandonedScratch(cache);
  const scratch = await mkdtemp(join(cache, SCRATCH_PREFIX));
  try {
    const installed = await install(scratch);
    const staged = join(scratch, 'staged');
    await mkdir(staged);
    for (const name of names) await rename(join(installed, name), join(staged, name));
    await rename(staged, folder).catch((cause: unknown) => {
      const anotherInstallWon = isComplete();
      if (!anotherInstallWon) throw new Error(`${folder} is damaged. Delete it and try again.`, { cause });
    });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function removeAbandonedScratch(cache: string): Promise<void> {
  for (const name of await readdir(cache)) {
    if (!name.startsWith(SCRATCH_PREFIX)) continue;
    const path = join(cache, name);
    const stats = await stat(path).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true });
  }
}
