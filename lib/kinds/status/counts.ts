import { isFields, valueAt, type Fields, type StoredObject } from '../../resource/object.ts';
import type { Finding } from './status.ts';
import type { StatusPart } from './parts.ts';

/** The names under which operators count one sort of thing. */
interface Tally {
  /** Paths to how many there should be. The first that holds a number counts. */
  readonly wanted: readonly (readonly string[])[];
  readonly ready: readonly string[];
  readonly updated: readonly string[];
}

const TALLIES: readonly Tally[] = [
  ...['Replicas', 'Instances', 'Nodes', 'Members', 'Pods'].map((noun) => ({
    wanted: [
      ...['desired', 'expected'].map((prefix) => ['status', prefix + noun]),
      ...['spec', 'status'].map((root) => [root, noun.toLowerCase()]),
    ],
    ready: [`ready${noun}`, `available${noun}`, `healthy${noun}`],
    updated: [`updated${noun}`, `upToDate${noun}`],
  })),
  {
    wanted: [['status', 'desiredNumberScheduled']],
    ready: ['numberReady', 'numberAvailable'],
    updated: ['updatedNumberScheduled'],
  },
  {
    wanted: [
      ['status', 'desired'],
      ['status', 'size'],
      ['spec', 'size'],
      ['spec', 'replicas'],
    ],
    ready: ['ready', 'available'],
    updated: [],
  },
];

/** What a status says by counting replicas, as the built-in workloads do. */
export function countFindings(object: StoredObject, parts: readonly StatusPart[]): Finding[] {
  const { status } = object;
  if (!isFields(status)) return [];
  const updatesAll = !leavesOldReplicas(object);
  return [
    ...TALLIES.flatMap((tally) => tallyFindings(object, status, updatesAll ? tally : { ...tally, updated: [] })),
    ...(updatesAll ? oldReplicas(status) : []),
    ...unavailableReplicas(status),
    ...parts.filter(({ depth }) => depth <= 1).flatMap(fractions),
  ];
}

function tallyFindings(object: StoredObject, status: Fields, tally: Tally): Finding[] {
  const wanted = tally.wanted.map((path) => valueAt(object, ...path)).find((value) => typeof value === 'number');
  if (!wanted) return [];
  return [...tally.updated, ...tally.ready].flatMap((key): Finding[] => {
    const count = status[key];
    if (typeof count !== 'number') return [];
    const detail = `status.${key} is ${count} of ${wanted}`;
    if (count < wanted) return [{ meaning: 'working', detail }];
    return tally.ready.includes(key) ? [{ meaning: 'ready', detail }] : [];
  });
}

/** In a surge, the ready replicas may all be old ones. */
function oldReplicas({ replicas, updatedReplicas }: Fields): Finding[] {
  if (typeof replicas !== 'number' || typeof updatedReplicas !== 'number' || replicas <= updatedReplicas) return [];
  return [{ meaning: 'working', detail: `status.updatedReplicas is ${updatedReplicas} of ${replicas}` }];
}

/** A ready count of 0 is often left out, and then only this one tells. */
function unavailableReplicas({ unavailableReplicas: count }: Fields): Finding[] {
  if (typeof count !== 'number' || count <= 0) return [];
  return [{ meaning: 'working', detail: `status.unavailableReplicas is ${count}` }];
}

/** Counts that are written for kubectl's columns, such as `ready: 1/3`. */
function fractions({ path, depth, fields }: StatusPart): Finding[] {
  return Object.entries(fields).flatMap(([key, value]): Finding[] => {
    if (typeof value !== 'string' || !/ready|replicas/i.test(key)) return [];
    const [, count, wanted] = /^(\d{1,9})\/(\d{1,9})$/.exec(value) ?? [];
    const isShort = Number(count) < Number(wanted);
    return isShort ? [{ meaning: 'working', isMinor: depth > 0, detail: `${path}.${key} is ${value}` }] : [];
  });
}

/** Whether the spec asks for some replicas not to be updated, as a StatefulSet's can. */
function leavesOldReplicas(object: StoredObject): boolean {
  const strategy = valueAt(object, 'spec', 'updateStrategy');
  const partition = valueAt(strategy, 'partition') ?? valueAt(strategy, 'rollingUpdate', 'partition');
  return valueAt(strategy, 'type') === 'OnDelete' || (Boolean(partition) && partition !== '0%');
}
