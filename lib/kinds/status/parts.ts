import { isFields, type Fields, type StoredObject } from '../../resource/object.ts';
import { wordsOf } from './words.ts';

/** The status itself, or a map inside it. */
export interface StatusPart {
  /** For example, `status.parents[0]`. */
  readonly path: string;
  /** The name of the field that holds this map, or the list that it is in. */
  readonly key: string;
  /** 0 for the status itself. */
  readonly depth: number;
  readonly isInList: boolean;
  readonly fields: Fields;
}

const MAX_DEPTH = 3;
/** Fields with these words describe the past, a desired state or background work, not the object's current state. */
const IRRELEVANT_WORDS = new Set(
  'history last previous events backup backups desired target spec template metadata config'.split(' '),
);

/** Returns the status and the maps nested in it, outermost first. */
export function partsOf({ status }: StoredObject): StatusPart[] {
  const fields = isFields(status) ? status : { status };
  let level: StatusPart[] = [{ path: 'status', key: 'status', depth: 0, isInList: false, fields }];
  const levels = [level];
  while (levels.length <= MAX_DEPTH) {
    level = level.flatMap(childrenOf);
    levels.push(level);
  }
  return levels.flat();
}

export function isIrrelevantField(key: string): boolean {
  // `lastOperation` is the exception: it describes the operation in progress, if there is one.
  return !key.startsWith('lastOperation') && wordsOf(key).some((word) => IRRELEVANT_WORDS.has(word));
}

export function holdsConditions(key: string): boolean {
  return key === 'conditions' || key.endsWith('Conditions');
}

function childrenOf({ path, depth, isInList, fields }: StatusPart): StatusPart[] {
  return Object.entries(fields).flatMap(([key, value]): StatusPart[] => {
    if (typeof value !== 'object' || holdsConditions(key) || isIrrelevantField(key)) return [];
    const child = { key, depth: depth + 1 };
    if (isFields(value)) return [{ ...child, path: `${path}.${key}`, isInList, fields: value }];
    return (Array.isArray(value) ? value : []).flatMap((item: unknown, index) =>
      isFields(item) ? [{ ...child, path: `${path}.${key}[${index}]`, isInList: true, fields: item }] : [],
    );
  });
}
