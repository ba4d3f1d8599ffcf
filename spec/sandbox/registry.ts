import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listenOnLoopback } from './loopback.ts';

export type Registry = { host: string; stop(): Promise<void> };

type Content = { type: string; body: Buffer };
type Repository = { name: string; blobs: Map<string, Content>; manifests: Map<string, Content> };
type Answer = { status: number; headers?: OutgoingHttpHeaders; body?: Buffer };

const ROUTE = /^\/v2\/(.+)\/(blobs\/uploads|blobs|manifests|tags)\/([^/]*)$/;

/**
 * Starts an in-memory OCI registry on loopback, with plain HTTP and no authentication. It has the part of
 * https://github.com/opencontainers/distribution-spec that Helm uses to push and pull charts.
 */
export async function startRegistry(): Promise<Registry> {
  const repositories = new Map<string, Repository>();
  const server = createServer((request, response) => {
    answer(repositories, request).then(
      ({ status, headers, body }) =>
        response.writeHead(status, { ...headers, 'content-length': body?.length ?? 0 }).end(body),
      () => response.destroy(),
    );
  });
  return {
    host: `127.0.0.1:${await listenOnLoopback(server)}`,
    async stop() {
      const closed = once(server, 'close');
      server.close().closeAllConnections();
      await closed;
    },
  };
}

async function answer(repositories: Map<string, Repository>, request: IncomingMessage): Promise<Answer> {
  const { pathname, searchParams } = new URL(request.url!, 'http://127.0.0.1');
  const content = { type: request.headers['content-type'] ?? 'application/octet-stream', body: await buffer(request) };
  if (pathname === '/v2/') return json(200, {});

  const [, name = '', collection, reference = ''] = ROUTE.exec(pathname) ?? [];
  if (!repositories.has(name)) repositories.set(name, { name, blobs: new Map(), manifests: new Map() });
  const repository = repositories.get(name)!;
  // Node leaves the body out of the answer to a HEAD request.
  switch (`${request.method === 'HEAD' ? 'GET' : request.method} ${collection}`) {
    case 'POST blobs/uploads':
      return { status: 202, headers: { location: `/v2/${name}/blobs/uploads/${randomUUID()}` } };
    case 'PUT blobs/uploads':
      return storeBlob(repository, searchParams.get('digest'), content);
    case 'PUT manifests':
      return storeManifest(repository, reference, content);
    case 'GET blobs':
      return serve(repository.blobs.get(reference), 'BLOB_UNKNOWN');
    case 'GET manifests':
      return serve(repository.manifests.get(reference), 'MANIFEST_UNKNOWN');
    case 'GET tags':
      return listTags(repository);
    default:
      return failure(404, 'UNSUPPORTED', `This registry does not support ${request.method} ${pathname}.`);
  }
}

function storeBlob({ name, blobs }: Repository, claimed: string | null, content: Content): Answer {
  const digest = digestOf(content);
  if (digest !== claimed) return failure(400, 'DIGEST_INVALID', `The blob's digest is ${digest}, not ${claimed}.`);
  blobs.set(digest, content);
  return created(`/v2/${name}/blobs`, digest);
}

function storeManifest({ name, manifests }: Repository, reference: string, content: Content): Answer {
  const digest = digestOf(content);
  manifests.set(reference, content).set(digest, content);
  return created(`/v2/${name}/manifests`, digest);
}

function listTags({ name, manifests }: Repository): Answer {
  if (manifests.size === 0) return failure(404, 'NAME_UNKNOWN', `Nothing has been pushed to ${name}.`);
  return json(200, { name, tags: [...manifests.keys()].filter((key) => !key.startsWith('sha256:')).sort() });
}

function serve(content: Content | undefined, codeIfMissing: string): Answer {
  if (!content) return failure(404, codeIfMissing, 'The registry has no such content.');
  const headers = { 'content-type': content.type, 'docker-content-digest': digestOf(content) };
  return { status: 200, headers, body: content.body };
}

function created(collection: string, digest: string): Answer {
  return { status: 201, headers: { location: `${collection}/${digest}`, 'docker-content-digest': digest } };
}

function failure(status: number, code: string, message: string): Answer {
  return json(status, { errors: [{ code, message }] });
}

function json(status: number, value: unknown): Answer {
  return { status, headers: { 'content-type': 'application/json' }, body: Buffer.from(JSON.stringify(value)) };
}

function digestOf({ body }: Content): string {
  return `sha256:${createHash('sha256').update(body).digest('hex')}`;
}
