import { isFields, valueAt, type Fields, type KubeObject } from '../../resource/object.ts';
import { podTemplateOf } from '../index.ts';

/** One use of a ConfigMap or Secret by a pod in the same namespace. */
export interface ConfigRead {
  readonly kind: 'ConfigMap' | 'Secret';
  readonly name: string;
  /** Undefined if the pod reads all keys. */
  readonly key: string | undefined;
  readonly isOptional: boolean;
  /** Whether a running pod sees changes. The kubelet updates a volume's files, unless they are mounted by `subPath`. */
  readonly isRefreshed: boolean;
}

/** Returns every use of a ConfigMap or Secret by this object's pods. */
export function configReadsOf(object: KubeObject): ConfigRead[] {
  const spec = podTemplateOf(object)?.spec;
  const containers = [...itemsAt(spec, 'initContainers'), ...itemsAt(spec, 'containers')];
  const mounts = containers.flatMap((container) => itemsAt(container, 'volumeMounts'));
  return [
    ...containers.flatMap(environmentReads),
    ...itemsAt(spec, 'volumes').flatMap((volume) => {
      const own = mounts.filter(({ name }) => name === volume.name);
      return [volume, ...itemsAt(volume.projected, 'sources')].flatMap((source) => volumeReads(source, own));
    }),
  ];
}

function environmentReads(container: Fields): ConfigRead[] {
  const sources = [...itemsAt(container, 'env').map(({ valueFrom }) => valueFrom), ...itemsAt(container, 'envFrom')];
  return sources.flatMap((source) =>
    sourcesIn(source, ['configMapKeyRef', 'configMapRef'], ['secretKeyRef', 'secretRef']).map(({ read, fields }) => ({
      ...read,
      key: textOf(fields.key),
    })),
  );
}

function volumeReads(source: Fields, mounts: readonly Fields[]): ConfigRead[] {
  return sourcesIn(source, ['configMap'], ['secret']).flatMap(({ read, fields }) => {
    const items = itemsAt(fields, 'items');
    const keys = items.length > 0 ? items.map(({ key }) => textOf(key)) : [undefined];
    const keysAt = (subPath: string): (string | undefined)[] =>
      items.length === 0
        ? [subPath]
        : items.filter(({ path }) => `${textOf(path)}/`.startsWith(`${subPath}/`)).map(({ key }) => textOf(key));
    const fixed = mounts.flatMap(({ subPath, subPathExpr }) => {
      // A subPathExpr is expanded only in the pod, so it may select any key.
      if (subPathExpr) return keys;
      return typeof subPath === 'string' && subPath !== '' ? keysAt(subPath.replace(/^\.\/|\/$/g, '')) : [];
    });
    return [...keys.map((key) => ({ ...read, key, isRefreshed: true })), ...fixed.map((key) => ({ ...read, key }))];
  });
}

function sourcesIn(
  holder: unknown,
  configMapFields: readonly string[],
  secretFields: readonly string[],
): { read: Omit<ConfigRead, 'key'>; fields: Fields }[] {
  return [...configMapFields, ...secretFields].flatMap((field) => {
    const fields = valueAt(holder, field);
    const name = textOf(valueAt(fields, 'name') ?? valueAt(fields, 'secretName'));
    if (!isFields(fields) || name === undefined) return [];
    const kind = secretFields.includes(field) ? 'Secret' : 'ConfigMap';
    return [{ read: { kind, name, isOptional: fields.optional === true, isRefreshed: false }, fields }];
  });
}

function itemsAt(holder: unknown, key: string): Fields[] {
  const list = valueAt(holder, key);
  return Array.isArray(list) ? list.filter(isFields) : [];
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}
