import type { ApiResource } from './identity.ts';
import type { StoredObject } from './object.ts';

/** Every kind that the server has, by `kindKey`, with its preferred version first. */
export interface Discovery {
  readonly kinds: ReadonlyMap<string, readonly ApiResource[]>;
  /** API groups whose discovery failed. A kind that is missing from one of them may still exist. */
  readonly staleGroups: ReadonlySet<string>;
}

export function preferredApis({ kinds }: Discovery): ApiResource[] {
  return [...kinds.values()].flatMap((versions) => versions.slice(0, 1));
}

/** The objects in one scope that have the release's label. A watch can resume from `resourceVersion`. */
export interface Listing {
  readonly api: ApiResource;
  readonly namespace: string;
  readonly items: readonly StoredObject[];
  readonly resourceVersion: string;
}
