import { isDeepStrictEqual } from 'node:util';
import type { FieldChange } from '../events.ts';
import { identifies, isLeaf } from '../ownership/managed-fields.ts';
import { HIDDEN } from '../redaction/redactor.ts';
import { type FieldSet, isFields, isSecret, type KubeObject, valueAt } from '../resource/object.ts';
import { OWN_ANNOTATIONS, RELEASE_LABEL } from '../resource/ownership-marks.ts';

/** The values at one path of an object, before and after a write. */
interface Sides {
  readonly live: unknown;
  /** The value in the template. */
  readonly wanted: unknown;
  /** The dry run's value. It is never shown, but tells real changes from defaults and normalized values. */
  readonly result: unknown;
  /** The fields of `live` that the write removes if the template lacks them. A leaf covers everything below it. */
  readonly owned: FieldSet | undefined;
}

const OMITTED_KEYS = [RELEASE_LABEL, ...OWN_ANNOTATIONS, 'kubectl.kubernetes.io/last-applied-configuration'];

/** Returns the fields that a write changes, with values as the template spells them. A Secret's values are hidden. */
export function diff(object: Pick<KubeObject, 'apiVersion' | 'kind'>, sides: Sides): FieldChange[] {
  const changes = changesAt([], sides).filter(({ path }) => !/^(status|apiVersion|kind)\b/.test(path));
  if (!isSecret(object)) return changes;
  return changes.map(({ path, ...values }) => {
    const isContent = !/^(type|immutable|metadata\.labels)\b/.test(path);
    return { path, ...(isContent ? Object.fromEntries(Object.keys(values).map((side) => [side, HIDDEN])) : values) };
  });
}

function changesAt(path: readonly string[], sides: Sides): FieldChange[] {
  const { live, wanted, result, owned } = sides;
  if (isSameValue(live, result) || (wanted == null && (live == null || owned === undefined))) return [];
  const values = [live, wanted].filter((value) => value != null);
  // An added or removed map is shown key by key, unless it is empty or a list's item.
  const isPartlyRemoved = wanted == null && isFields(result);
  const isShownWhole =
    values.length === 1 && !isPartlyRemoved && (path.at(-1)?.startsWith('[') || isDeepStrictEqual(values[0], {}));
  if (values.every(isFields) && !isShownWhole) return changesInMap(path, sides);
  if (values.every(Array.isArray) && values.flat().some(isFields)) return changesInList(path, sides);
  if (live == null && isDeepStrictEqual(wanted, [])) return [];
  const before = wanted == null ? ownedPart(live, owned) : live;
  return [
    {
      path: path.join('').replace(/^\./, ''),
      ...(live != null && { before }),
      ...(wanted != null && { after: wanted }),
    },
  ];
}

function changesInMap(path: readonly string[], { live, wanted, result, owned }: Sides): FieldChange[] {
  const keys = Object.keys({ ...(wanted as object), ...(live as object) }).filter((key) => !OMITTED_KEYS.includes(key));
  return keys.flatMap((key) =>
    changesAt([...path, /^[\w-]+$/.test(key) ? `.${key}` : `.${JSON.stringify(key)}`], {
      live: valueAt(live, key),
      wanted: valueAt(wanted, key),
      result: valueAt(result, key),
      owned: ownedBelow(owned, `f:${key}`),
    }),
  );
}

function changesInList(path: readonly string[], sides: Sides): FieldChange[] {
  const [live, wanted, result] = [listOf(sides.live), listOf(sides.wanted), listOf(sides.result)];
  const [before, after] = namesOf(live, wanted) ?? positionsOf(live, wanted, result);
  const order = {
    before: before.filter((key) => after.includes(key)),
    after: after.filter((key) => before.includes(key)),
  };
  const reorderings = isDeepStrictEqual(order.before, order.after)
    ? []
    : [{ path: `${path.join('').slice(1)} (order)`, ...order }];
  const isLongerThanTemplate = result.length > wanted.length;
  const changes = [...new Set([...after, ...before])].flatMap((key) => {
    const [item, index] = [live[before.indexOf(key)], after.indexOf(key)];
    const fieldKey = Object.keys(sides.owned ?? {}).find((candidate) => identifies(candidate, item)) ?? '';
    // The dry run's list also has items that other managers own, so a named item is found by name, not by position.
    const resultItem =
      result.find((other) => valueAt(other, 'name') === key) ??
      (index < 0 && isLongerThanTemplate ? result.find((other) => isDeepStrictEqual(other, item)) : result[index]);
    return changesAt([...path, `[${key}]`], {
      live: item,
      wanted: wanted[index],
      result: resultItem,
      owned: ownedBelow(sides.owned, fieldKey),
    });
  });
  return [...reorderings, ...changes];
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Returns the names of the items in both lists, or undefined unless every item has a unique name. */
function namesOf(live: readonly unknown[], wanted: readonly unknown[]): [string[], string[]] | undefined {
  const [before = [], after = []] = [live, wanted].map((list) =>
    list.map((item) => valueAt(item, 'name')).filter((name) => typeof name === 'string'),
  );
  return new Set(before).size === live.length && new Set(after).size === wanted.length ? [before, after] : undefined;
}

/**
 * Keys the items of both lists by live position. Unchanged items pair up first, so a removal doesn't shift the rest.
 */
function positionsOf(
  live: readonly unknown[],
  wanted: readonly unknown[],
  result: readonly unknown[],
): [string[], string[]] {
  const unpaired = [...live.keys()];
  const pair = (index: number): number | undefined => (index < 0 ? undefined : unpaired.splice(index, 1)[0]);
  const same = wanted.map((_, index) =>
    pair(unpaired.findIndex((other) => isDeepStrictEqual(live[other], result[index]))),
  );
  let next = live.length;
  return [[...live.keys()].map(String), same.map((position) => String(position ?? pair(0) ?? next++))];
}

function ownedBelow(owned: FieldSet | undefined, fieldKey: string): FieldSet | undefined {
  return isLeaf(owned) ? owned : owned?.[fieldKey];
}

/** Returns the owned fields of a removed value, which leaves out the defaults that the server filled in. */
function ownedPart(value: unknown, owned: FieldSet | undefined): unknown {
  if (!isFields(value)) return value;
  const entries = Object.entries(value).filter(([key]) => ownedBelow(owned, `f:${key}`));
  return Object.fromEntries(entries.map(([key, child]) => [key, ownedPart(child, ownedBelow(owned, `f:${key}`))]));
}

function isSameValue(live: unknown, result: unknown): boolean {
  // Without a dry run, the result is the template itself, where a CPU of 0.25 has not become "250m".
  if (typeof live === 'string' && typeof result === 'number')
    return live === `${result}` || live === `${result * 1000}m`;
  return isDeepStrictEqual(live ?? null, result ?? null);
}
