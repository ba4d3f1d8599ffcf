import { ClusterError } from '../errors.ts';
import type { StoredObject } from '../resource/object.ts';
import { ApiError, type Status } from './api-error.ts';
import { withType, type Client, type Query } from './client.ts';
import { collectionPath, withQuery } from './paths.ts';

interface WatchEvent {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: StoredObject;
}

interface Span {
  /** The `resourceVersion` to start after. One that the server has forgotten gives 410. */
  readonly since: string | undefined;
  readonly signal: AbortSignal;
  readonly seconds?: number;
}

/** The changes of one watch, until the server ends it. */
export async function* watch({ transport }: Client, query: Query, span: Span): AsyncGenerator<WatchEvent> {
  const { api, namespace, labelSelector, fieldSelector } = query;
  const position = { watch: true, resourceVersion: span.since, allowWatchBookmarks: true };
  const path = withQuery(collectionPath(api, namespace), { labelSelector, fieldSelector, ...position });
  for await (const line of transport.watch(path, span.signal, span.seconds)) {
    const { type, object } = parseEvent(line);
    if (type === 'ERROR') {
      const { code = 500, message } = object;
      throw new ApiError(code, { message: message && transport.redact(message) });
    }
    yield { type, object: withType(api, object) };
  }
}

function parseEvent(line: string): WatchEvent | { type: 'ERROR'; object: Status } {
  try {
    return JSON.parse(line) as WatchEvent;
  } catch {
    throw new ClusterError('The watch broke off in the middle of an event.');
  }
}
