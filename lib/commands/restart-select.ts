import { InputError, mapReportingAll } from '../errors.ts';
import { timeoutOf } from '../kinds/index.ts';
import { nameOf } from '../resource/identity.ts';
import { nearestTo } from '../util/did-you-mean.ts';
import { isTerminating, valueAt } from '../resource/object.ts';
import type { Live } from '../resource/resource.ts';
import { settingsOf, type Settings } from '../resource/annotations.ts';

export const RESTARTABLE_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;
const OPT_IN = 'shipit.shopify.io/restart';

export interface Restart extends Live {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  /** Its controller replaces a pod only once that is deleted. */
  readonly deletesPods: boolean;
}

/** Picks the workloads that are `named`, or without names those that have opted in. Throws unless all can restart. */
export function planRestarts(
  workloads: readonly Live[],
  named: readonly { readonly kind: string; readonly name: string }[],
  globalTimeoutSeconds: number | undefined,
): Restart[] {
  const present = workloads.filter(({ object }) => !isTerminating(object));
  const chosen =
    named.length > 0
      ? new Set(mapReportingAll(named, (id) => findNamed(present, id)))
      : new Set(present.filter(({ object }) => object.metadata.annotations?.[OPT_IN] !== undefined));
  if (chosen.size === 0) {
    const advice = 'Name some with --deployments, --statefulsets or --daemonsets.';
    throw new InputError(`Found no workload with the annotation ${OPT_IN}. ${advice}`);
  }
  return mapReportingAll([...chosen], (live) => restartOf(live, globalTimeoutSeconds));
}

function findNamed(workloads: readonly Live[], { kind, name }: { kind: string; name: string }): Live {
  const ofKind = workloads.filter(({ id }) => id.kind === kind);
  const found = ofKind.find(({ id }) => id.name === name);
  if (found) return found;
  const nearest = nearestTo(
    name,
    ofKind.map(({ id }) => id.name),
  );
  const advice = name.includes(',')
    ? ' Put spaces between names, not commas.'
    : nearest
      ? ` Did you mean ${nearest}?`
      : '';
  throw new InputError(`There is no ${nameOf({ kind, name })}.${advice}`);
}

function restartOf(live: Live, globalTimeoutSeconds: number | undefined): Restart {
  const { id, object } = live;
  const deletesPods = valueAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete';
  if (valueAt(object, 'spec', 'paused'))
    throw new InputError(`${nameOf(id)} is paused, so it can't restart. Resume it first.`);
  if (deletesPods && id.kind === 'DaemonSet') {
    throw new InputError(
      `${nameOf(id)} is updated only OnDelete, so it can't restart. Delete its pods, a node at a time.`,
    );
  }
  const settings = { ...settingsOf(object.metadata.annotations), ...(deletesPods && { requiredRollout: 'full' }) };
  return { ...live, settings, deletesPods, timeoutSeconds: timeoutOf(object, settings, globalTimeoutSeconds) };
}
