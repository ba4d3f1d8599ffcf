import { lookupKey } from '../../lib/plan/cluster-state.ts';

export const BEFORE_RUN = '2026-01-01T11:00:00Z';
export const DURING_RUN = '2026-01-01T12:00:00Z';

/** Returns an object as the server stores it. Unless `metadata` says otherwise, the failed run created it. */
export function stored(apiVersion, kind, name, { metadata, ...content } = {}) {
  const defaults = { name, namespace: 'shop', uid: `${kind}-${name}`, creationTimestamp: DURING_RUN };
  return { apiVersion, kind, metadata: { ...defaults, ...metadata }, ...content };
}

export function live(object) {
  const { apiVersion, kind, metadata } = object;
  const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
  return { id: { group, kind, namespace: metadata.namespace ?? '', name: metadata.name }, object };
}

/** Returns results in which each of the lookups has found `objects`, and has had `failures`. */
export function resultsOf(lookups, objects = [], failures = []) {
  return new Map(
    lookups.filter(Boolean).map((lookup) => [lookupKey(lookup), { objects: objects.map(live), failures }]),
  );
}
