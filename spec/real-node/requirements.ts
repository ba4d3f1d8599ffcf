import { existsSync, readFileSync } from 'node:fs';
import { searchPathOf, which } from '../sandbox/programs/locate.ts';

export type Host = { isRoot: boolean; architecture: string; osRelease: string; has: (program: string) => boolean };

/** The guest's packages and kernel modules use the names of this Debian release. */
export const DEBIAN_RELEASE = '12';

const PACKAGE_OF_PROGRAM = {
  'qemu-system-x86_64': 'qemu-system-x86',
  mke2fs: 'e2fsprogs',
  ip: 'iproute2',
  unshare: 'util-linux',
  setpriv: 'util-linux',
};

export function thisHost(): Host {
  return {
    isRoot: process.getuid?.() === 0,
    architecture: process.arch,
    osRelease: existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '',
    has: (program) => which(program, searchPathOf(process.env)) !== undefined,
  };
}

/** Returns one sentence for each requirement of the real node that the host does not meet. */
export function unmetRequirements({ isRoot, architecture, osRelease, has }: Host): string[] {
  const field = (name: string) => new RegExp(`^${name}="?([^"\\n]*)`, 'm').exec(osRelease)?.[1];
  const isDebian = field('ID') === 'debian' && field('VERSION_ID') === DEBIAN_RELEASE;
  const missing = Object.entries(PACKAGE_OF_PROGRAM).filter(([program]) => !has(program));

  const unmet: string[] = [];
  if (!isRoot) unmet.push('It needs root, to create a network namespace.');
  if (!isDebian || architecture !== 'x64') {
    const actual = `${field('PRETTY_NAME') ?? 'another system'} on ${architecture}`;
    unmet.push(`It needs Debian ${DEBIAN_RELEASE} on x64, whose packages make up the guest. This is ${actual}.`);
  } else if (missing.length > 0) {
    const programs = missing.map(([program]) => program).join(', ');
    const packages = [...new Set(missing.map(([, name]) => name))].join(' ');
    unmet.push(`It needs ${programs} on PATH. To install: apt-get install --no-install-recommends ${packages}`);
  }
  return unmet;
}
