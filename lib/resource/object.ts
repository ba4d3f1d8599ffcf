import { isDeepStrictEqual } from 'node:util';

export type Fields = Record<string, unknown>;
export type Labels = Readonly<Record<string, string>>;

/** The server's tree of the fields that one manager owns, with keys such as `f:spec` and `k:{"name":"web"}`. */
export interface FieldSet {
  readonly [step: string]: FieldSet;
}

export interface ManagedFieldsEntry {
  readonly manager: string;
  readonly operation: 'Apply' | 'Update';
  readonly apiVersion: string;
  readonly time?: string;
  readonly subresource?: string;
  readonly fieldsType?: string;
  readonly fieldsV1?: FieldSet;
}

interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
}

export interface Metadata {
  readonly name?: string;
  readonly generateName?: string;
  readonly namespace?: string;
  readonly labels?: Labels;
  readonly annotations?: Labels;
  readonly finalizers?: readonly string[];
  readonly ownerReferences?: readonly OwnerReference[];
}

/** An object as a template describes it. It stays raw JSON: client-node's models drop fields that they don't know. */
export interface KubeObject extends Readonly<Fields> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
}

/** An object as the server returns it. After a metadata-only request, it has only apiVersion, kind and metadata. */
export interface StoredObject extends KubeObject {
  readonly metadata: Metadata & {
    readonly name: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation?: number;
    readonly creationTimestamp?: string;
    readonly deletionTimestamp?: string;
    readonly managedFields?: readonly ManagedFieldsEntry[];
  };
}

/** Checks whether the value is a plain object, as opposed to an array, a class instance or a scalar. */
export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function valueAt(root: unknown, ...path: readonly string[]): unknown {
  return path.reduce((value, key) => (isFields(value) ? value[key] : undefined), root);
}

/** Returns a copy of `root` with the field at `path` set, or removed if `value` is undefined. */
export function withValueAt<Root extends object>(root: Root, path: readonly string[], value: unknown): Root {
  const [key, ...rest] = path;
  if (key === undefined) return value as Root;
  const { [key]: child, ...others } = root as Fields;
  if (value === undefined && valueAt(root, ...path) === undefined) return root;
  const changed = withValueAt(isFields(child) ? child : {}, rest, value) as unknown;
  return (changed === undefined ? others : { ...root, [key]: changed }) as Root;
}

/** Merges maps deeply. Anything else in `later` replaces what was there. */
export function mergeDeep<Tree extends Readonly<Fields>>(earlier: Tree, later: Tree): Tree {
  const merged = Object.entries(later).map(([key, value]): [string, unknown] => {
    const before = earlier[key];
    return [key, isFields(before) && isFields(value) ? mergeDeep(before, value) : value];
  });
  return { ...earlier, ...Object.fromEntries(merged) };
}

export function matchesLabels(labels: Labels | undefined, selector: Labels): boolean {
  return Object.entries(selector).every(([key, value]) => labels?.[key] === value);
}

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}

export function isTerminating({ metadata }: StoredObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** An object's labels and annotations. */
export type LabelsAndAnnotations = Readonly<Record<'labels' | 'annotations', Labels>>;

export function filterLabelsAndAnnotations(
  metadata: Partial<LabelsAndAnnotations>,
  keep: (key: string, value: string, field: keyof LabelsAndAnnotations) => boolean,
): LabelsAndAnnotations {
  const pick = (field: keyof LabelsAndAnnotations): Labels =>
    Object.fromEntries(Object.entries(metadata[field] ?? {}).filter(([key, value]) => keep(key, value, field)));
  return { labels: pick('labels'), annotations: pick('annotations') };
}

/** Checks whether applying this JSON merge patch would leave the value unchanged. */
export function satisfiesPatch(value: unknown, patch: unknown): boolean {
  if (!isFields(patch)) return isDeepStrictEqual(value ?? null, patch);
  return Object.entries(patch).every(([key, wanted]) => satisfiesPatch(valueAt(value, key), wanted));
}

/** Returns the JSON merge patch that turns `from` into `to`. It is empty if they are equal. */
export function patchBetween(from: Readonly<Fields>, to: Readonly<Fields>): Fields {
  const changed = Object.keys({ ...from, ...to }).filter((key) => !isDeepStrictEqual(from[key], to[key]));
  return Object.fromEntries(
    changed.map((key) => {
      const [before, after] = [from[key], to[key]];
      return [key, isFields(before) && isFields(after) ? patchBetween(before, after) : (after ?? null)];
    }),
  );
}

export function isSecret({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'v1' && kind === 'Secret';
}
