import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { KUBERNETES_PROGRAMS } from './names.ts';

export type ReleaseSites = { kubernetes: string; etcd: string; helm: string };

export const OFFICIAL_RELEASES: ReleaseSites = {
  kubernetes: 'https://dl.k8s.io/release',
  etcd: 'https://github.com/etcd-io/etcd/releases/download',
  helm: 'https://get.helm.sh',
};
export const ETCD_RELEASE = 'v3.5.21';

const GO_ARCHITECTURES: Record<string, string> = { x64: 'amd64', ppc64: 'ppc64le' };
export const ARCHITECTURE = GO_ARCHITECTURES[process.arch] ?? process.arch;

export async function downloadReleases(sites: ReleaseSites, version: string, folder: string): Promise<string> {
  if (process.platform !== 'linux') {
    throw new Error('Kubernetes releases its servers for Linux only. Install micromamba, or put the programs on PATH.');
  }
  await downloadKubernetes(sites.kubernetes, version, KUBERNETES_PROGRAMS, folder);
  await downloadEtcd(sites.etcd, folder);
  return folder;
}

export async function downloadKubernetes(
  site: string,
  version: string,
  names: readonly string[],
  folder: string,
): Promise<string> {
  const isExact = version.split('.').length === 3;
  const release = isExact ? `v${version}` : await fetchText(`${site}/stable-${version}.txt`);
  for (const name of names) {
    const url = `${site}/${release}/bin/linux/${ARCHITECTURE}/${name}`;
    await downloadVerified(url, await fetchText(`${url}.sha256`), join(folder, name));
  }
  return folder;
}

async function downloadEtcd(site: string, folder: string): Promise<void> {
  const name = `etcd-${ETCD_RELEASE}-linux-${ARCHITECTURE}`;
  const archive = join(folder, 'etcd.tar.gz');
  const checksums = await fetchText(`${site}/${ETCD_RELEASE}/SHA256SUMS`);
  const checksumLine = checksums.split('\n').find((line) => line.trimEnd().endsWith(`${name}.tar.gz`)) ?? '';
  await downloadVerified(`${site}/${ETCD_RELEASE}/${name}.tar.gz`, checksumLine, archive);
  await unpack(archive, `${name}/etcd`, folder);
}

export async function downloadHelm(site: string, version: string, folder: string): Promise<string> {
  const platform = `${process.platform}-${ARCHITECTURE}`;
  const url = `${site}/helm-v${version}-${platform}.tar.gz`;
  const archive = join(folder, 'helm.tar.gz');
  await downloadVerified(url, await fetchText(`${url}.sha256sum`), archive);
  await unpack(archive, `${platform}/helm`, folder);
  return folder;
}

async function unpack(archive: string, member: string, folder: string): Promise<void> {
  await promisify(execFile)('tar', ['-xzf', archive, '-C', folder, '--no-same-owner', '--strip-components=1', member]);
}

async function downloadVerified(url: string, checksumLine: string, path: string): Promise<void> {
  const published = /^[0-9a-f]{64}/.exec(checksumLine)?.[0];
  if (!published) throw new Error(`${url} has no published SHA-256 checksum, so it was not installed.`);

  const hash = createHash('sha256');
  async function* hashing(chunks: AsyncIterable<Uint8Array>) {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashing((await get(url)).body!), createWriteStream(path, { mode: 0o755 }));
  const actual = hash.digest('hex');
  if (actual !== published) {
    throw new Error(
      `${url} has the SHA-256 checksum ${actual}, not the published ${published}, so it was not installed.`,
    );
  }
}

async function fetchText(url: string): Promise<string> {
  return (await (await get(url)).text()).trim();
}

async function get(url: string): Promise<Response> {
  const advice = 'The sandbox can also use micromamba, mamba or conda, or programs on PATH.';
  const response = await fetch(url).catch((cause: unknown) => {
    throw new Error(`Could not reach ${url}. ${advice}`, { cause });
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}. ${advice}`);
  return response;
}
