import { endsHere, pathsBelowItem, pathsBelowKey, type PrintedPath } from '../resource/field-paths.ts';
import { groupBy } from '../util/group-by.ts';
import { isFields, valueAt, type FieldSet, type Fields } from '../resource/object.ts';
import { isLeaf } from './managed-fields.ts';
import { RESTART_STAMPS } from './hand-edits.ts';
import { itemKey, keyFieldsOf } from './outline.ts';

/** The fields that each group of managers owns at one path of an object. */
type Owners = Readonly<Record<'davit' | 'people' | 'controllers', FieldSet | undefined>>;

/** The settings that apply throughout one merge. */
interface MergeRules {
  /** Paths here are spelled as in the server's validation errors: `spec.volumes[0].emptyDir`. */
  readonly podTemplatePath: string | undefined;
  /** The paths at which only the template's fields may remain. */
  readonly exactPaths: readonly string[];
  /** The object's managedFields were lost, so hand edits look the same as defaults and webhook mutations. */
  readonly isUntracked: boolean;
}

/** One path of a live object, with everything that the merge knows about it. */
interface MergeNode {
  readonly rules: MergeRules;
  readonly path: string;
  readonly live: unknown;
  /** The outline of the previously deployed template at this path. */
  readonly outline: unknown;
  readonly owners: Owners;
  readonly ignored: readonly PrintedPath[];
  /** Whether only the template's fields and ignored fields may remain. */
  readonly isExact: boolean;
}

/**
 * Maps whose keys are independent of each other. Other managers' keys are preserved when the template drops the map.
 */
const INDEPENDENT_KEYS = /^\w+$|(^|\.)metadata(\.labels|\.annotations)?$/;

/**
 * Returns the value to write at a path, given the template's value there. Returns undefined if the field is removed.
 */
export function mergeValue(wanted: unknown, visited: MergeNode): unknown {
  const { live } = visited;
  if (endsHere(visited.ignored)) return live;
  const node = visited.rules.exactPaths.includes(visited.path) ? { ...visited, isExact: true } : visited;
  if (wanted === undefined) return preservedPartOf(node);
  if (isFields(wanted) && isFields(live)) return mergedMap(wanted, node);
  return Array.isArray(wanted) && Array.isArray(live) ? mergedList(wanted, live, node) : wanted;
}

/** Returns the part of a live value that is preserved although the template doesn't have it. */
function preservedPartOf(node: MergeNode): unknown {
  const { live, path, owners, ignored } = node;
  const isStamp = isInPodTemplate(node) && RESTART_STAMPS.some((stamp) => path.endsWith(`.annotations.${stamp}`));
  if (isStamp || !isRemovable(node)) return live;
  if (!isFields(live) && !Array.isArray(live)) return undefined;
  const rest = Array.isArray(live) ? mergedList([], live, node) : mergedMap({}, node);
  // Fields without an owner are defaults, which are no reason to keep the map.
  const isOwnedByOthers = (key: string): boolean =>
    owners.controllers?.[`f:${key}`] !== undefined ||
    (!isInPodTemplate(node) && owners.people?.[`f:${key}`] !== undefined);
  const keys = Object.keys(rest);
  const keepsAnyKey = Array.isArray(rest) || INDEPENDENT_KEYS.test(path) || ignored.length > 0;
  return keys.some((key) => keepsAnyKey || isOwnedByOthers(key)) ? rest : undefined;
}

/**
 * Checks whether a value may be removed: it came from an earlier template or a hand edit, or the path must be exact.
 */
function isRemovable(node: MergeNode): boolean {
  const { outline, owners, isExact } = node;
  return isExact || outline !== undefined || owners.davit !== undefined || isHandEdit(node, owners.people);
}

function isHandEdit(node: MergeNode, people: FieldSet | undefined): boolean {
  const { rules, path, owners } = node;
  // Without managedFields, treat the pod spec as edited by hand. That is safe: controllers mostly write labels and
  // annotations, and a webhook adds its fields again.
  const mayBeHandEdit = rules.isUntracked && path.startsWith(`${rules.podTemplatePath}.spec.`) && !owners.controllers;
  return mayBeHandEdit || (people !== undefined && isInPodTemplate(node));
}

function isInPodTemplate({ rules, path }: MergeNode): boolean {
  return rules.podTemplatePath !== undefined && path.startsWith(`${rules.podTemplatePath}.`);
}

function mergedMap(wanted: Fields, node: MergeNode): Fields {
  const { rules, path, live, outline, owners, ignored } = node;
  const isExact = node.isExact || isReplacedWhole(wanted, node);
  const entries = Object.keys({ ...(live as Fields), ...wanted }).map((key): [string, unknown] => [
    key,
    mergeValue(wanted[key], {
      rules,
      isExact,
      path: path === '' ? key : `${path}.${key}`,
      live: valueAt(live, key),
      outline: valueAt(outline, key),
      owners: ownersBelow(owners, `f:${key}`),
      ignored: pathsBelowKey(ignored, key),
    }),
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/**
 * Checks whether the template's value replaces an atomic map, such as a selector. It does if a person owns the map,
 * since they edited the template's value. A controller's keys are preserved, even after davit has written the map and
 * become its owner.
 */
function isReplacedWhole(wanted: Fields, { path, owners, outline }: MergeNode): boolean {
  const sets = Object.values(owners).filter((set) => set !== undefined);
  if (path === '' || sets.length === 0 || !sets.every(isLeaf)) return false;
  // An empty map in a template is also recorded as a leaf. As a selector it matches everything, so no key may remain.
  if (Object.keys(wanted).length === 0 && isFields(outline)) return (owners.people ?? owners.controllers) !== undefined;
  if (owners.people) return true;
  return owners.controllers === undefined && (!isFields(outline) || path.includes('['));
}

function mergedList(items: readonly unknown[], live: readonly unknown[], node: MergeNode): unknown[] {
  const wanted = items.map((item) => withIgnoredKeys(item, live, node.ignored));
  const keyOf = keyFunctionFor(node);
  // A list whose items have no keys is atomic. Its items are paired only to find the ignored fields in them.
  const keyAt = keyOf ?? ((item: unknown, index: number): string => JSON.stringify(valueAt(item, 'name') ?? index));
  const outlines = groupBy(keyOf && Array.isArray(node.outline) ? (node.outline as unknown[]) : [], (item) =>
    keyAt(item, 0),
  );
  const owners = ownersByKey(node.owners, keyAt);
  const nodeAt = (index: number, position: number): MergeNode => {
    const key = keyAt(live[index], index);
    return {
      rules: node.rules,
      path: `${node.path}[${position}]`,
      live: live[index],
      outline: outlines.get(key)?.[0],
      owners: owners(key),
      ignored: pathsBelowItem(node.ignored, live[index], index),
      isExact: node.isExact || keyOf === undefined,
    };
  };

  const unpaired = groupBy([...live.keys()], (index) => keyAt(live[index], index));
  const rows = wanted.map((item, position) => ({ item, index: unpaired.get(keyAt(item, position))?.shift() ?? -1 }));
  const [wantedKeys, paired] = [new Set(wanted.map(keyAt)), new Set(rows.map(({ index }) => index))];
  // Each preserved item of another manager keeps its position after the same neighbour.
  let neighbour = -1;
  const followers = groupBy([...live.keys()], (index) => (neighbour = paired.has(index) ? index : neighbour));
  const preservedAfter = (index: number): typeof rows =>
    (followers.get(index) ?? [])
      .filter((other) => !paired.has(other) && !wantedKeys.has(keyAt(live[other], other)))
      .filter((other) => isItemPreserved(nodeAt(other, other)))
      .map((other) => ({ item: withoutKeyedLists(live[other]), index: other }));
  return [
    ...preservedAfter(-1),
    ...rows.flatMap((row) => (row.index < 0 ? [row] : [row, ...preservedAfter(row.index)])),
  ].map(({ item, index }, position) => (index < 0 ? item : mergeValue(item, nodeAt(index, position))));
}

/**
 * Copies ignored key fields, such as a named port's number, from the live item of that name, so that the two still pair
 * up.
 */
function withIgnoredKeys(item: unknown, live: readonly unknown[], ignored: readonly PrintedPath[]): unknown {
  if (ignored.length === 0 || !isFields(item) || item.name === undefined) return item;
  const liveItem = live.find((other) => valueAt(other, 'name') === item.name);
  const below = pathsBelowItem(ignored, item, -1);
  const keys = keyFieldsOf(item).filter((key) => endsHere(pathsBelowKey(below, key)));
  return { ...item, ...Object.fromEntries(keys.map((key) => [key, valueAt(liveItem, key) ?? item[key]])) };
}

/**
 * Strips the keyed lists from another manager's item, so that the merge visits them and removes what was added by hand.
 */
function withoutKeyedLists(item: unknown): unknown {
  const isKeyed = (value: unknown): boolean =>
    Array.isArray(value) && value.some((each) => keyFieldsOf(each).length > 0);
  return isFields(item) ? Object.fromEntries(Object.entries(item).filter(([, value]) => !isKeyed(value))) : item;
}

/** Checks whether a list item that the template lacks is preserved. That depends on who added the item itself. */
function isItemPreserved(node: MergeNode): boolean {
  const { owners, outline, ignored, isExact } = node;
  const ownershipOfItem = (set: FieldSet | undefined): FieldSet | undefined => (isLeaf(set) ? set : set?.['.']);
  if (endsHere(ignored)) return true;
  return (
    !isExact &&
    outline === undefined &&
    !ownershipOfItem(owners.davit) &&
    !isHandEdit(node, ownershipOfItem(owners.people))
  );
}

/** Returns the function that identifies a list's items, or undefined if the list is atomic. */
function keyFunctionFor(node: MergeNode): ((item: unknown) => string) | undefined {
  const sets = Object.values(node.owners).filter((set) => set !== undefined);
  // A ServiceAccount's imagePullSecrets are atomic to the server, but OpenShift and other controllers add to them.
  if (node.path === 'imagePullSecrets' && Array.isArray(node.outline) && !node.owners.people)
    return (item) => itemKey(item);
  const step = sets.flatMap((set) => Object.keys(set)).find((each) => /^[kv]:/.test(each));
  if (step !== undefined) {
    const fields = Object.keys(Object(JSON.parse(step.slice(2))) as object);
    return (item) => itemKey(item, fields);
  }
  const isKeyed =
    sets.length === 0 &&
    isInPodTemplate(node) &&
    (node.live as unknown[]).every((item) => keyFieldsOf(item).length > 0);
  return isKeyed ? (item) => itemKey(item) : undefined;
}

function ownersBelow({ davit, people, controllers }: Owners, step: string): Owners {
  return { davit: davit?.[step], people: people?.[step], controllers: controllers?.[step] };
}

function ownersByKey(owners: Owners, keyOf: (item: unknown, index: number) => string): (key: string) => Owners {
  const steps = Object.values(owners).flatMap((set = {}) => Object.keys(set).filter((step) => /^[kv]:/.test(step)));
  const byKey = new Map(steps.map((step) => [keyOf(JSON.parse(step.slice(2)), 0), step]));
  return (key) => ownersBelow(owners, byKey.get(key) ?? '');
}
