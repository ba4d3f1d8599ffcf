import { execFile } from 'node:child_process';
import { chmod, cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { GuestSystem } from './system.ts';

type Contents = { system: GuestSystem; kubelet: string; settings: Record<string, string> };

/** The file is sparse, so this is only its maximum size. */
const DISK_SIZE = '4G';

/** Writes a new root disk for the guest into `directory`, and resolves to its path. Nothing is mounted on the host. */
export async function writeDisk(directory: string, { system, kubelet, settings }: Contents): Promise<string> {
  const root = join(directory, 'guest-root');
  await cp(system.root, root, { recursive: true, verbatimSymlinks: true });
  await cp(kubelet, join(root, 'usr/bin/kubelet'));
  await cp(new URL('init.sh', import.meta.url), join(root, 'init'));
  await chmod(join(root, 'init'), 0o755);
  for (const [path, text] of Object.entries(settings)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }

  const disk = join(directory, 'guest.ext4');
  await promisify(execFile)('mke2fs', ['-q', '-t', 'ext4', '-O', '^has_journal', '-d', root, disk, DISK_SIZE]);
  await rm(root, { recursive: true });
  return disk;
}
