import { endsHere, pathsBelowItem, pathsBelowKey, type PrintedPath } from '../resource/field-paths.ts';
import { groupBy } from '../util/group-by.ts';
import { isFields, valueAt, type FieldSet, type Fields } from '../resource/object.ts';
import { isLeaf } from './managed-fields.ts';
import { RESTART_STAMPS } from './hand-edits.ts';
import { itemKey, keyFieldsOf } from './outline.ts';

/** Who owns what, at one place in an object. */
export type Owners = Readonly<Record<'davit' | 'people' | 'controllers', FieldSet | undefined>>;

/** What holds for the whole object. */
export interface MergeRules {
  /** Each of the paths here is spelt as the server spells it in a refusal: `spec.volumes[0].emptyDir`. */
  readonly podTemplatePath: string | undefined;
  /** Where nothing but what the template says may remain. */
  readonly exactPaths: readonly string[];
  /** Its managedFields were lost, so a hand edit can't be told from a default or from a webhook's work. */
  readonly isUntracked: boolean;
}

/** One place in a live object. */
export interface Place {
  readonly rules: MergeRules;
  readonly path: string;
  readonly live: unknown;
  /** What the last template had here. */
  readonly outline: unknown;
  readonly owners: Owners;
  readonly ignored: readonly PrintedPath[];
  /** Whether only what the template says, and what is ignored, may remain. */
  readonly isExact: boolean;
}

/** The keys of these maps stand on their own, so those of others stay when the template drops the map. */
const OPEN_MAP = /^\w+$|(^|\.)metadata(\.labels|\.annotations)?$/;

/** The value that a place is to have, given what the template wants there. Undefined stands for none. */
export function merged(wanted: unknown, at: Place): unknown {
  const { live } = at;
  if (endsHere(at.ignored)) return live;
  const place = at.rules.exactPaths.includes(at.path) ? { ...at, isExact: true } : at;
  if (wanted === undefined) return remainderOf(place);
  if (isFields(wanted) && isFields(live)) return mergedMap(wanted, place);
  return Array.isArray(wanted) && Array.isArray(live) ? mergedList(wanted, live, place) : wanted;
}

/** What stays of a value that the template doesn't have. */
function remainderOf(place: Place): unknown {
  const { live, path, owners, ignored } = place;
  const isStamp = isInPodTemplate(place) && RESTART_STAMPS.some((stamp) => path.endsWith(`.annotations.${stamp}`));
  if (isStamp || !mayLeave(place)) return live;
  const rest = isFields(live) ? mergedMap({}, place) : Array.isArray(live) ? mergedList([], live, place) : [];
  // What nobody owns in it are its defaults, which mean nothing without it.
  const isWanted = (key: string): boolean =>
    owners.controllers?.[`f:${key}`] !== undefined ||
    (!isInPodTemplate(place) && owners.people?.[`f:${key}`] !== undefined);
  const keys = Object.keys(rest);
  const staysWhole = Array.isArray(rest) || OPEN_MAP.test(path) || ignored.length > 0;
  return keys.some((key) => staysWhole || isWanted(key)) ? rest : undefined;
}

function mayLeave(place: Place): boolean {
  const { outline, owners, isExact } = place;
  return isExact || outline !== undefined || owners.davit !== undefined || isHandEdit(place, owners.people);
}

function isHandEdit(place: Place, people: FieldSet | undefined): boolean {
  const { rules, path, owners } = place;
  // Controllers mostly write labels and annotations, and a webhook adds its part of the spec again.
  const isInDoubt = rules.isUntracked && path.startsWith(`${rules.podTemplatePath}.spec.`) && !owners.controllers;
  return isInDoubt || (people !== undefined && isInPodTemplate(place));
}

function isInPodTemplate({ rules, path }: Place): boolean {
  return rules.podTemplatePath !== undefined && path.startsWith(`${rules.podTemplatePath}.`);
}

function mergedMap(wanted: Fields, place: Place): Fields {
  const { rules, path, live, outline, owners, ignored } = place;
  const isExact = place.isExact || isReplacedWhole(wanted, place);
  const entries = Object.keys({ ...(live as Fields), ...wanted }).map((key): [string, unknown] => [
    key,
    merged(wanted[key], {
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
 * A map such as a selector has one owner as a whole. If that is a person, they have edited the template's value. A
 * controller's keys stay, also once davit has written the map and so has become its owner.
 */
function isReplacedWhole(wanted: Fields, { path, owners, outline }: Place): boolean {
  const sets = Object.values(owners).filter((set) => set !== undefined);
  if (path === '' || sets.length === 0 || !sets.every(isLeaf)) return false;
  // A template's `{}` is recorded in the same way. As a selector it means everything, which any key would undo.
  if (Object.keys(wanted).length === 0 && isFields(outline)) return (owners.people ?? owners.controllers) !== undefined;
  if (owners.people) return true;
  return owners.controllers === undefined && (!isFields(outline) || path.includes('['));
}

function mergedList(items: readonly unknown[], live: readonly unknown[], place: Place): unknown[] {
  const wanted = items.map((item) => withIgnoredKeys(item, live, place.ignored));
  const keyOf = keyFunctionFor(place);
  // A list whose items have no keys is one value. Its items are paired only to find the ignored fields in them.
  const keyAt = keyOf ?? ((item: unknown, index: number): string => JSON.stringify(valueAt(item, 'name') ?? index));
  const outlines = groupBy(keyOf && Array.isArray(place.outline) ? (place.outline as unknown[]) : [], (item) =>
    keyAt(item, 0),
  );
  const owners = ownersByKey(place.owners, keyAt);
  const placeOf = (index: number, position: number): Place => {
    const key = keyAt(live[index], index);
    return {
      rules: place.rules,
      path: `${place.path}[${position}]`,
      live: live[index],
      outline: outlines.get(key)?.[0],
      owners: owners(key),
      ignored: pathsBelowItem(place.ignored, live[index], index),
      isExact: place.isExact || keyOf === undefined,
    };
  };

  const unpaired = groupBy([...live.keys()], (index) => keyAt(live[index], index));
  const rows = wanted.map((item, position) => ({ item, index: unpaired.get(keyAt(item, position))?.shift() ?? -1 }));
  const [wantedKeys, paired] = [new Set(wanted.map(keyAt)), new Set(rows.map(({ index }) => index))];
  // Each item that stays for someone else keeps its place after the same neighbour.
  let neighbour = -1;
  const followers = groupBy([...live.keys()], (index) => (neighbour = paired.has(index) ? index : neighbour));
  const stayingAfter = (index: number): typeof rows =>
    (followers.get(index) ?? [])
      .filter((other) => !paired.has(other) && !wantedKeys.has(keyAt(live[other], other)))
      .filter((other) => staysInList(placeOf(other, other)))
      .map((other) => ({ item: withoutKeyedLists(live[other]), index: other }));
  return [
    ...stayingAfter(-1),
    ...rows.flatMap((row) => (row.index < 0 ? [row] : [row, ...stayingAfter(row.index)])),
  ].map(({ item, index }, position) => (index < 0 ? item : merged(item, placeOf(index, position))));
}

/** An ignored field may be the item's key, as a named port's number is. The item must still be paired with its own. */
function withIgnoredKeys(item: unknown, live: readonly unknown[], ignored: readonly PrintedPath[]): unknown {
  if (ignored.length === 0 || !isFields(item) || item.name === undefined) return item;
  const namesake = live.find((other) => valueAt(other, 'name') === item.name);
  const below = pathsBelowItem(ignored, item, -1);
  const keys = keyFieldsOf(item).filter((key) => endsHere(pathsBelowKey(below, key)));
  return { ...item, ...Object.fromEntries(keys.map((key) => [key, valueAt(namesake, key) ?? item[key]])) };
}

/** What is wanted of someone else's item. Its lists are left to the merge, which takes out what people added to them. */
function withoutKeyedLists(item: unknown): unknown {
  const isKeyed = (value: unknown): boolean =>
    Array.isArray(value) && value.some((each) => keyFieldsOf(each).length > 0);
  return isFields(item) ? Object.fromEntries(Object.entries(item).filter(([, value]) => !isKeyed(value))) : item;
}

/** An item goes or stays as a whole, by who added it. */
function staysInList(place: Place): boolean {
  const { owners, outline, ignored, isExact } = place;
  const ifAdded = (set: FieldSet | undefined): FieldSet | undefined => (isLeaf(set) ? set : set?.['.']);
  if (endsHere(ignored)) return true;
  return !isExact && outline === undefined && !ifAdded(owners.davit) && !isHandEdit(place, ifAdded(owners.people));
}

/** How the items of a list are told apart. Undefined if the server treats the list as one value. */
function keyFunctionFor(place: Place): ((item: unknown) => string) | undefined {
  const sets = Object.values(place.owners).filter((set) => set !== undefined);
  // OpenShift and other controllers add to a ServiceAccount's pull secrets, which are one value to the server.
  if (place.path === 'imagePullSecrets' && Array.isArray(place.outline) && !place.owners.people)
    return (item) => itemKey(item);
  const step = sets.flatMap((set) => Object.keys(set)).find((each) => /^[kv]:/.test(each));
  if (step !== undefined) {
    const fields = Object.keys(Object(JSON.parse(step.slice(2))) as object);
    return (item) => itemKey(item, fields);
  }
  const isKeyed =
    sets.length === 0 &&
    isInPodTemplate(place) &&
    (place.live as unknown[]).every((item) => keyFieldsOf(item).length > 0);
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
