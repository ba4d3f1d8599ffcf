import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cp, mkdir, readdir, symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { fillOnce } from '../../sandbox/programs/cache.ts';
import { cacheFolder } from '../../sandbox/programs/locate.ts';
import { DEBIAN_RELEASE } from '../requirements.ts';

/** A kernel, and the files of its root disk that are the same in every run. */
export type GuestSystem = { kernel: string; root: string };

const run = promisify(execFile);

/** This kernel has NVMe and ext4 built in, so it boots without an initramfs. */
const KERNEL_METAPACKAGE = 'linux-image-cloud-amd64';
const PROGRAM_PACKAGES = ['busybox-static', 'containerd', 'crun', 'containernetworking-plugins'];
const LIBRARY_PACKAGES = [
  'libc6',
  'libcap2',
  'libgcrypt20',
  'libgpg-error0',
  'liblz4-1',
  'liblzma5',
  'libseccomp2',
  'libsystemd0',
  'libyajl2',
  'libzstd1',
];
const PATHS = [
  'bin/busybox',
  'lib/x86_64-linux-gnu',
  'lib64',
  'usr/bin/containerd',
  'usr/bin/containerd-shim-runc-v2',
  'usr/bin/crun',
  'usr/lib/cni/host-local',
  'usr/lib/cni/loopback',
  'usr/lib/cni/ptp',
  'usr/lib/x86_64-linux-gnu',
];
/** The kernel modules to load, each after its dependencies. */
const MODULES = [
  'virtio_ring',
  'virtio',
  'virtio_pci_legacy_dev',
  'virtio_pci_modern_dev',
  'virtio_pci',
  'failover',
  'net_failover',
  'virtio_net',
  'overlay',
  'veth',
];

/** Returns the guest's system from the cache, or builds it by unpacking Debian packages without installing them. */
export async function locateGuestSystem(env: NodeJS.ProcessEnv): Promise<GuestSystem> {
  const recipe = JSON.stringify([KERNEL_METAPACKAGE, PROGRAM_PACKAGES, LIBRARY_PACKAGES, PATHS, MODULES]);
  const digest = createHash('sha256').update(recipe).digest('hex').slice(0, 8);
  const folder = join(cacheFolder(env), `guest-debian-${DEBIAN_RELEASE}-${digest}`);
  await fillOnce(folder, ['kernel', 'root'], async (scratch) => {
    console.error(`Unpacking a kernel, containerd and crun from Debian's packages into ${folder}.`);
    await assemble(await unpackPackages(scratch), scratch);
    return scratch;
  });
  return { kernel: join(folder, 'kernel'), root: join(folder, 'root') };
}

async function unpackPackages(scratch: string): Promise<string> {
  try {
    const { stdout } = await run('apt-cache', ['depends', KERNEL_METAPACKAGE]);
    const kernel = /linux-image-\d\S+/.exec(stdout)?.[0];
    if (!kernel) throw new Error(`apt knows no kernel for ${KERNEL_METAPACKAGE}.`);
    await run('apt-get', ['download', kernel, ...PROGRAM_PACKAGES, ...LIBRARY_PACKAGES], { cwd: scratch });
  } catch (cause) {
    throw new Error("Could not download the guest's packages. Run `apt-get update`, and try again.", { cause });
  }
  const unpacked = join(scratch, 'unpacked');
  const archives = (await readdir(scratch)).filter((name) => name.endsWith('.deb'));
  for (const archive of archives) await run('dpkg-deb', ['--extract', join(scratch, archive), unpacked]);
  return unpacked;
}

async function assemble(unpacked: string, folder: string): Promise<void> {
  const root = join(folder, 'root');
  const files = await readdir(unpacked, { recursive: true });
  const copy = (path: string, to: string) => cp(join(unpacked, path), to, { recursive: true, verbatimSymlinks: true });
  function find(pattern: RegExp): string {
    const path = files.find((each) => pattern.test(basename(each)));
    if (!path) throw new Error(`Debian's kernel package has no file that matches ${pattern}.`);
    return path;
  }

  await copy(find(/^vmlinuz-/), join(folder, 'kernel'));
  for (const path of PATHS) await copy(path, join(root, path));
  for (const name of MODULES) await copy(find(new RegExp(`^${name}\\.ko$`)), join(root, `lib/modules/${name}.ko`));
  await mkdir(join(root, 'etc'));
  await writeFile(join(root, 'etc/modules'), MODULES.join('\n'));

  const { stdout } = await run(join(root, 'bin/busybox'), ['--list']);
  const applets = stdout.split('\n').filter((name) => name !== '' && name !== 'busybox');
  for (const name of applets) await symlink('busybox', join(root, 'bin', name));
}
