import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { KUBERNETES_PROGRAMS } from './names.ts';
import { type ToolName, TOOLS } from './tool-table.ts';

export type ReleaseSites = Record<'kubernetes' | 'etcd' | ToolName, string>;

export const OFFICIAL_RELEASES: ReleaseSites = {
  kubernetes: 'https://dl.k8s.io/release',
  etcd: 'https://github.com/etcd-io/etcd/releases/download',
  helm: 'https://get.helm.sh',
  kustomize: 'https://github.com/kubernetes-sigs/kustomize/releases/download',
  sops: 'https://github.com/getsops/sops/releases/download',
  age: 'https://github.com/FiloSottile/age/releases/download',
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
  const release = `${site}/${ETCD_RELEASE}`;
  await downloadListed(`${release}/${name}.tar.gz`, `${release}/SHA256SUMS`, archive);
  await unpack(archive, `${name}/etcd`, folder);
}

export async function downloadTool(
  sites: ReleaseSites,
  name: ToolName,
  version: string,
  folder: string,
): Promise<string> {
  const { executable, release } = TOOLS[name];
  const { file, checksums, member } = release(version, process.platform, ARCHITECTURE);
  const url = `${sites[name]}/${file}`;
  const path = join(folder, member ? `${name}.tar.gz` : executable);
  if (checksums) await downloadListed(url, `${sites[name]}/${checksums}`, path);
  else await download(url, path);
  if (member) await unpack(path, member, folder);
  return folder;
}

/** Extracts one file of an archive directly into `folder`. */
async function unpack(archive: string, member: string, folder: string): Promise<void> {
  const strip = `--strip-components=${member.split('/').length - 1}`;
  await promisify(execFile)('tar', ['-xzf', archive, '-C', folder, '--no-same-owner', strip, member]);
}

/** Downloads a file, and verifies it against its line in a list of checksums. */
async function downloadListed(url: string, checksumsUrl: string, path: string): Promise<void> {
  const lines = (await fetchText(checksumsUrl)).split('\n');
  await downloadVerified(url, lines.find((line) => line.trimEnd().endsWith(basename(url))) ?? '', path);
}

async function downloadVerified(url: string, checksumLine: string, path: string): Promise<void> {
  const published = /^[0-9a-f]{64}/.exec(checksumLine)?.[0];
  if (!published) throw new Error(`${url} has no published SHA-256 checksum, so it was not installed.`);

  const actual = await download(url, path);
  if (actual !== published) {
    throw new Error(
      `${url} has the SHA-256 checksum ${actual}, not the published ${published}, so it was not installed.`,
    );
  }
}

/** Saves a URL as an executable file, and returns its SHA-256 checksum. */
async function download(url: string, path: string): Promise<string> {
  const hash = createHash('sha256');
  async function* hashing(chunks: AsyncIterable<Uint8Array>) {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashing((await get(url)).body!), createWriteStream(path, { mode: 0o755 }));
  return hash.digest('hex');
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
