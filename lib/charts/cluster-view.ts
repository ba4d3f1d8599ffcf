import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../errors.ts';
import { ApiError, ignoring } from '../kube/api-error.ts';
import { acceptMetadata, type Client } from '../kube/client.ts';
import { withQuery } from '../kube/paths.ts';
import type { ApiResource } from '../resource/identity.ts';
import type { Fields, KubeObject, StoredObject } from '../resource/object.ts';
import type { Session } from '../session.ts';
import { AGGREGATED_CONTENT_TYPE, discoveryDocumentAt } from './discovery-documents.ts';

// Helm sees the cluster through this server. It thereby uses davit's connection and login, can't write, and can be told
// of CRDs that the run has yet to install. And every Secret that a chart looks up becomes known to the redactor.

/** What Helm is shown. */
export interface ClusterView {
  readonly apis: readonly ApiResource[];
  /** The response to `/version`. */
  readonly version: unknown;
  /** In an install, Helm asks for each object in turn, and most don't exist. One list of each kind answers those. */
  readonly expectsMissingObjects: boolean;
}

const OBJECT_PATH = /^(\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/[^/]+)\/([^/]+)$/;
/** A longer list would take more time than it saves. */
const MAX_LISTED_NAMES = 500;

/** Serves the view on loopback while `work` runs. The address has a random path, so that no other user can read it. */
export async function withClusterView<Result>(
  session: Session,
  view: ClusterView,
  work: (address: string) => Promise<Result>,
): Promise<Result> {
  const prefix = `/${randomBytes(16).toString('hex')}`;
  const read = readerFor(session, view);
  /** Helm takes some failures for an empty result, and a chart would then generate a new password. */
  const failures: unknown[] = [];
  const respond = async ({ method, url = '' }: IncomingMessage, response: ServerResponse): Promise<void> => {
    const path = url.slice(prefix.length).replace(/\?.*/s, '');
    const send = (status: number, body: unknown, type = 'application/json'): void =>
      void response.writeHead(status, { 'content-type': type }).end(JSON.stringify(body));
    try {
      if (method !== 'GET' || !url.startsWith(`${prefix}/`)) throw new ApiError(403, { reason: 'Forbidden' });
      send(200, await read(path), path === '/api' || path === '/apis' ? AGGREGATED_CONTENT_TYPE : undefined);
    } catch (error) {
      if (!(error instanceof ApiError)) failures.push(error);
      const { status, reason } = error instanceof ApiError ? error : { status: 502, reason: 'InternalError' };
      send(status, {
        apiVersion: 'v1',
        kind: 'Status',
        status: 'Failure',
        code: status,
        reason,
        message: messageOf(error),
      });
    }
  };

  const server = createServer((request, response) => void respond(request, response)).listen(0, '127.0.0.1');
  try {
    await once(server, 'listening');
    return await work(`http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`).finally(() => {
      if (failures.length > 0) throw failures[0];
    });
  } finally {
    server.close().closeAllConnections();
  }
}

function readerFor({ client, addSecrets }: Session, view: ClusterView): (path: string) => Promise<unknown> {
  const namesByCollection = new Map<string, Promise<Set<string> | undefined>>();
  const isKnownToBeMissing = async (path: string): Promise<boolean> => {
    const [, collection, name] = OBJECT_PATH.exec(path) ?? [];
    // The path of a list in a namespace looks like that of an object.
    if (
      !view.expectsMissingObjects ||
      collection === undefined ||
      name === undefined ||
      /\/namespaces\/[^/]+$/.test(collection)
    )
      return false;
    const names = namesByCollection.get(collection) ?? listNames(client, collection);
    namesByCollection.set(collection, names);
    return (await names)?.has(decodeURIComponent(name)) === false;
  };

  return async (path) => {
    const known = path === '/version' ? view.version : discoveryDocumentAt(path, view.apis);
    if (known) return known;
    if (await isKnownToBeMissing(path)) throw new ApiError(404, { reason: 'NotFound' });
    const { body } = await client.transport.send<KubeObject & { items?: Fields[] }>({ method: 'GET', path });
    const items = body.kind === 'SecretList' ? (body.items ?? []) : [];
    addSecrets([body, ...items.map((item) => ({ ...body, ...item, kind: 'Secret' }))]);
    return body;
  };
}

/** Returns undefined if the list is forbidden or incomplete. */
async function listNames({ transport }: Client, collection: string): Promise<Set<string> | undefined> {
  const request = {
    method: 'GET',
    path: withQuery(collection, { limit: MAX_LISTED_NAMES }),
    accept: acceptMetadata('PartialObjectMetadataList'),
  } as const;
  const response = await transport
    .send<{ metadata: { continue?: string }; items?: StoredObject[] }>(request)
    .catch(ignoring(403, 404, 405));
  if (response === undefined || response.body.metadata.continue) return undefined;
  return new Set((response.body.items ?? []).map(({ metadata }) => metadata.name));
}
