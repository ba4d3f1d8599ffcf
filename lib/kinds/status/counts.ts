import { isFields, valueAt, type Fields, type StoredObject } from '../../resource/object.ts';
import type { StatusIndicator } from './status.ts';
import type { StatusPart } from './parts.ts';

/** The status fields in which operators count one sort of replica. */
interface ReplicaFields {
  /** Paths to the desired number. The first one that holds a number is used. */
  readonly desired: readonly (readonly string[])[];
  readonly ready: readonly string[];
  readonly updated: readonly string[];
}

const REPLICA_FIELDS: readonly ReplicaFields[] = [
  ...['Replicas', 'Instances', 'Nodes', 'Members', 'Pods'].map((noun) => ({
    desired: [
      ...['desired', 'expected'].map((prefix) => ['status', prefix + noun]),
      ...['spec', 'status'].map((root) => [root, noun.toLowerCase()]),
    ],
    ready: [`ready${noun}`, `available${noun}`, `healthy${noun}`],
    updated: [`updated${noun}`, `upToDate${noun}`],
  })),
  {
    desired: [['status', 'desiredNumberScheduled']],
    ready: ['numberReady', 'numberAvailable'],
    updated: ['updatedNumberScheduled'],
  },
  {
    desired: [
      ['status', 'desired'],
      ['status', 'size'],
      ['spec', 'size'],
      ['spec', 'replicas'],
    ],
    ready: ['ready', 'available'],
    updated: [],
  },
];

/** Interprets the replica counts in a status, modelled on those of the built-in workloads. */
export function replicaIndicators(object: StoredObject, parts: readonly StatusPart[]): StatusIndicator[] {
  const { status } = object;
  if (!isFields(status)) return [];
  const updatesAll = !leavesOldReplicas(object);
  return [
    ...REPLICA_FIELDS.flatMap((fields) =>
      countIndicators(object, status, updatesAll ? fields : { ...fields, updated: [] }),
    ),
    ...(updatesAll ? oldReplicas(status) : []),
    ...unavailableReplicas(status),
    ...parts.filter(({ depth }) => depth <= 1).flatMap(fractions),
  ];
}

function countIndicators(object: StoredObject, status: Fields, fields: ReplicaFields): StatusIndicator[] {
  const desired = fields.desired.map((path) => valueAt(object, ...path)).find((value) => typeof value === 'number');
  if (!desired) return [];
  return [...fields.updated, ...fields.ready].flatMap((key): StatusIndicator[] => {
    const count = status[key];
    if (typeof count !== 'number') return [];
    const detail = `status.${key} is ${count} of ${desired}`;
    if (count < desired) return [{ meaning: 'in-progress', detail }];
    return fields.ready.includes(key) ? [{ meaning: 'ready', detail }] : [];
  });
}

/** Reports old replicas as work in progress. During a surge, all the ready replicas may be old ones. */
function oldReplicas({ replicas, updatedReplicas }: Fields): StatusIndicator[] {
  if (typeof replicas !== 'number' || typeof updatedReplicas !== 'number' || replicas <= updatedReplicas) return [];
  return [{ meaning: 'in-progress', detail: `status.updatedReplicas is ${updatedReplicas} of ${replicas}` }];
}

/** Reports unavailable replicas as work in progress. This matters because `readyReplicas` is often omitted when 0. */
function unavailableReplicas({ unavailableReplicas: count }: Fields): StatusIndicator[] {
  if (typeof count !== 'number' || count <= 0) return [];
  return [{ meaning: 'in-progress', detail: `status.unavailableReplicas is ${count}` }];
}

/** Interprets counts that are formatted for kubectl's columns, such as `ready: 1/3`. */
function fractions({ path, depth, fields }: StatusPart): StatusIndicator[] {
  return Object.entries(fields).flatMap(([key, value]): StatusIndicator[] => {
    if (typeof value !== 'string' || !/ready|replicas/i.test(key)) return [];
    const [, count, desired] = /^(\d{1,9})\/(\d{1,9})$/.exec(value) ?? [];
    const isBelowDesired = Number(count) < Number(desired);
    return isBelowDesired ? [{ meaning: 'in-progress', isMinor: depth > 0, detail: `${path}.${key} is ${value}` }] : [];
  });
}

/** Checks whether the update strategy leaves some replicas on the old revision, as a StatefulSet's can. */
function leavesOldReplicas(object: StoredObject): boolean {
  const strategy = valueAt(object, 'spec', 'updateStrategy');
  const partition = valueAt(strategy, 'partition') ?? valueAt(strategy, 'rollingUpdate', 'partition');
  return valueAt(strategy, 'type') === 'OnDelete' || (Boolean(partition) && partition !== '0%');
}
