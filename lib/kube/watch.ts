import { ClusterError } from '../errors.ts';
import type { StoredObject } from '../resource/object.ts';
import { ApiError, type Status } from './api-error.ts';
import { withType, type Client, type Query } from './client.ts';
import { collectionPath, withQuery } from './paths.ts';

interface WatchEvent {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: StoredObject;
}

interface WatchOptions {
  /** The resourceVersion to start after. If it has expired, the watch fails with 410. */
  readonly since: string | undefined;
  readonly signal: AbortSignal;
  readonly seconds?: number;
}

/** Yields the events of one watch, until the server ends it. */
export async function* watch({ transport }: Client, query: Query, options: WatchOptions): AsyncGenerator<WatchEvent> {
  const { api, namespace, labelSelector, fieldSelector } = query;
  const position = { watch: true, resourceVersion: options.since, allowWatchBookmarks: true };
  const path = withQuery(collectionPath(api, namespace), { labelSelector, fieldSelector, ...position });
  for await (const line of transport.watch(path, options.signal, options.seconds)) {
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
    throw new ClusterError('The watch was interrupted in the middle of an event.');
  }
}
