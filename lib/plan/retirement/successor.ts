import { healthOf } from '../../kinds/index.ts';
import { identityKey } from '../../resource/identity.ts';
import { isTerminating, valueAt } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { settingsOf, type Settings } from '../../resource/annotations.ts';
import type { Candidate } from '../types.ts';

/**
 * Describes the condition that a target is waiting for, or returns undefined if it is met. An object that is itself
 * `leaving` doesn't count as a successor.
 */
export function unmetConditionOf(
  target: Candidate,
  successors: readonly LiveObject[],
  leaving: ReadonlySet<string>,
): string | undefined {
  const when = target.retirement?.when;
  if (when === undefined) return undefined;
  const name = when.sameName ? target.id.name : when.name;
  const isSuccessor = (live: LiveObject): boolean =>
    (name === undefined || live.id.name === name) &&
    !isTerminating(live.object) &&
    !leaving.has(identityKey(live.id)) &&
    (when.state === 'exists' || isReady(live, target.retirement?.successorSettings));
  if (successors.some(isSuccessor)) return undefined;
  const successor = name === undefined ? `any ${when.kind}` : `${when.kind}/${name}`;
  return `${successor} ${when.state === 'exists' ? 'exists' : 'is ready'}`;
}

function isReady({ api, object }: LiveObject, defaults: Settings = {}): boolean {
  // A workload with zero replicas may report that it is ready, but it can't take over from the target.
  const replicas = [valueAt(object, 'spec', 'replicas'), valueAt(object, 'status', 'desiredNumberScheduled')];
  if (replicas.includes(0)) return false;
  const settings = { ...defaults, ...settingsOf(object.metadata.annotations) };
  const podLabels = { incoming: [], outgoing: [] };
  const withoutRelatedObjects = { podLabels, related: () => undefined, isForbidden: () => true };
  return (
    healthOf(object, { api, settings, initial: object, wasWritten: false, ...withoutRelatedObjects }).state === 'ready'
  );
}
