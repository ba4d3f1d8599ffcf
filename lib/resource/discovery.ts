import type { ApiResource } from './identity.ts';
import type { StoredObject } from './object.ts';

/** Every kind that the server has, by `kindKey`, with its preferred version first. */
export interface Discovery {
  readonly kinds: ReadonlyMap<string, readonly ApiResource[]>;
  /** Groups whose server doesn't answer. A kind that is missing from one is unknown, not gone. */
  readonly staleGroups: ReadonlySet<string>;
}

export function preferredApis({ kinds }: Discovery): ApiResource[] {
  return [...kinds.values()].flatMap((versions) => versions.slice(0, 1));
}

/** What carries the release's label in one scope. A watch can carry on from `resourceVersion`. */
export interface Listing {
  readonly api: ApiResource;
  readonly namespace: string;
  readonly items: readonly StoredObject[];
  readonly resourceVersion: string;
}
