import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { GuestSystem } from './guest/system.ts';

export type Content = { mediaType: string; digest: string; bytes: Buffer };

/** This host name does not resolve. The guest's containerd is configured with its address. */
export const REGISTRY_HOST = 'registry.test';

export const imageNamed = (reference: string) => `${REGISTRY_HOST}/${reference}`;

/** Makes the one layer that all images share: BusyBox, and a page for its web server. */
export async function makeLayer(system: GuestSystem, directory: string): Promise<Content> {
  const folder = join(directory, 'layer');
  const archive = join(directory, 'layer.tar');
  await cp(join(system.root, 'bin'), join(folder, 'bin'), { recursive: true, verbatimSymlinks: true });
  await mkdir(join(folder, 'www'));
  await writeFile(join(folder, 'www/index.html'), 'ok\n');
  await promisify(execFile)('tar', ['--create', '--mode=a+rX', '--file', archive, '--directory', folder, '.']);
  return content('application/vnd.oci.image.layer.v1.tar', await readFile(archive));
}

/** Makes an OCI image of the layer. Images with different labels have different IDs. */
export function makeImage(layer: Content, label: string): { manifest: Content; config: Content } {
  const config = json('application/vnd.oci.image.config.v1+json', {
    architecture: 'amd64',
    os: 'linux',
    config: { Env: ['PATH=/bin'], Cmd: ['sleep', '86400'], Labels: { label } },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const manifest = json(mediaType, {
    schemaVersion: 2,
    mediaType,
    config: descriptorOf(config),
    layers: [descriptorOf(layer)],
  });
  return { manifest, config };
}

function descriptorOf({ mediaType, digest, bytes }: Content) {
  return { mediaType, digest, size: bytes.length };
}

function json(mediaType: string, value: unknown): Content {
  return content(mediaType, Buffer.from(JSON.stringify(value)));
}

function content(mediaType: string, bytes: Buffer): Content {
  return { mediaType, bytes, digest: `sha256:${createHash('sha256').update(bytes).digest('hex')}` };
}
