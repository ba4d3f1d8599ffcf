import type { ApiResource } from '../resource/identity.ts';
import type { Reference } from '../resource/resource.ts';

export type Parameters = Readonly<Record<string, string | number | boolean | undefined>>;

/** Returns the path of a kind's collection. With an empty namespace, it spans all namespaces. */
export function collectionPath({ group, version, plural }: ApiResource, namespace: string): string {
  const root = group === '' ? `/api/${version}` : `/apis/${group}/${version}`;
  return namespace === '' ? `${root}/${plural}` : `${root}/namespaces/${encodeURIComponent(namespace)}/${plural}`;
}

export function objectPath({ api, id }: Reference): string {
  return `${collectionPath(api, id.namespace)}/${encodeURIComponent(id.name)}`;
}

/** Returns a request's path up to the resource's plural name. All requests about one kind in one namespace share it. */
export function kindPathOf(path: string): string {
  return /^\/(api|apis\/[^/]+)\/[^/]+(\/namespaces\/[^/?]+)?\/[^/?]+/.exec(path)?.[0] ?? path;
}

export function withQuery(path: string, parameters: Parameters): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const query = new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)]));
  return query.size === 0 ? path : `${path}?${query.toString()}`;
}
