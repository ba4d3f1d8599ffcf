import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { listenOnLoopback } from '../sandbox/loopback.ts';
import { type Content, makeImage } from './images.ts';

/** A pull makes three requests: for the tag, the manifest and the config. */
const SLOW_ANSWER_MS = 15_000;

/**
 * Serves an image under any name and tag, and resolves to its port.
 * The repository's name selects how the pull behaves: see docs/real-node.md.
 */
export function startRegistry(layer: Content): Promise<number> {
  const contents = new Map([[layer.digest, layer]]);
  const askedFor = new Set<string>();

  function manifestOf(repository: string, tag: string): Content {
    const { manifest, config } = makeImage(layer, `${repository}:${tag.replace(/-alias$/, '')}`);
    contents.set(manifest.digest, manifest).set(config.digest, config);
    return manifest;
  }

  async function answer({ url = '' }: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const [, repository, reference] = /^\/v2\/([^?]+)\/(?:manifests|blobs)\/([^?]+)/.exec(url) ?? [];
    if (!repository || !reference || repository === 'missing') return response.writeHead(404).end();
    if (repository === 'private') return response.writeHead(401, { 'www-authenticate': 'Basic realm="test"' }).end();
    if (repository === 'silent') return undefined;

    const isTag = !reference.startsWith('sha256:');
    const isFirstPull = isTag && !askedFor.has(url);
    askedFor.add(url);
    if (repository.startsWith('late') && isFirstPull) return response.writeHead(404).end();
    if (repository.endsWith('slow')) await sleep(SLOW_ANSWER_MS);

    const found = isTag ? manifestOf(repository, reference) : contents.get(reference);
    if (!found) return response.writeHead(404).end();
    const { mediaType, digest, bytes } = found;
    const headers = { 'content-type': mediaType, 'content-length': bytes.length, 'docker-content-digest': digest };
    return response.writeHead(200, headers).end(bytes);
  }

  return listenOnLoopback(createServer((request, response) => void answer(request, response)).unref());
}
