import type { DavitEvent, Outcome, Stage } from '../../events.ts';
import { identityKey } from '../../resource/identity.ts';
import type { Invocation } from '../document.ts';

type Tags = Readonly<Record<string, string>>;

interface Metric {
  readonly type: 'distribution' | 'gauge';
  readonly name: string;
  readonly value: number;
  readonly tags: Tags;
}

/** The events of one command, from its start to its end. Times are in seconds since the start. */
export interface TimedEvents {
  readonly events: readonly (DavitEvent & { readonly at: number })[];
  readonly seconds: number;
  readonly status: Outcome['status'];
}

/** The stages that each of krane's metrics covers. The names are krane's, so that its dashboards keep working. */
const STEPS: Readonly<Record<string, readonly Stage[]>> = {
  validate_configuration: ['configure'],
  discover_resources: ['render'],
  initial_status: ['observe'],
  validate_resources: ['validate'],
  priority_resources: ['early-phases'],
  normal_resources: ['main-phases', 'verify', 'prune'],
  apply_all: ['main-phases'],
};
const COUNTS: Partial<Record<Stage, string>> = { observe: 'discover_resources', 'early-phases': 'priority_resources' };

const STATUSES = { succeeded: 'success', 'timed-out': 'timeout', failed: 'failure' } as const;
const VERDICTS = {
  ready: 'success',
  unverified: 'success',
  failed: 'failure',
  'timed-out': 'timeout',
  unfinished: 'unknown',
};

export function metricsOf(invocation: Invocation, run: TimedEvents): Metric[] {
  const { command, namespace, context } = invocation;
  const tags = { namespace, context, status: STATUSES[run.status] };
  if (command === 'run') return [duration('task_runner', run.seconds, tags)];
  if (command === 'restart') return [duration('restart', run.seconds, { ...tags, ...restartCounts(run) })];
  const base = baseTags(invocation, run);
  return [
    ...stepMetrics(run, base),
    ...resourceMetrics(run, base),
    duration('all_resources', run.seconds, deployTags(invocation, run)),
  ];
}

export function deployTags(invocation: Invocation, run: TimedEvents): Tags {
  return {
    ...baseTags(invocation, run),
    status: run.status === 'failed' ? 'failed' : STATUSES[run.status],
  };
}

function baseTags({ namespace, context }: Invocation, { events }: TimedEvents): Tags {
  if (namespace === '') return { context };
  return { ...events.find((event) => event.type === 'namespace')?.labels, namespace, context };
}

function duration(name: string, seconds: number, tags: Tags): Metric {
  return { type: 'distribution', name: `${name}.duration`, value: Math.round(seconds * 10) / 10, tags };
}

function stepMetrics({ events, seconds, status }: TimedEvents, base: Tags): Metric[] {
  const stages = events.filter((event) => event.type === 'stage');
  const spans = stages.map(({ stage, at }, index) => ({ stage, length: (stages[index + 1]?.at ?? seconds) - at }));
  const failedIn = status === 'succeeded' ? undefined : spans.at(-1);
  const durations = Object.entries(STEPS).flatMap(([name, spanned]) => {
    const own = spans.filter(({ stage }) => spanned.includes(stage));
    const tags = {
      ...base,
      ...(name === 'apply_all' && { dry_run: 'false' }),
      ...(failedIn && own.includes(failedIn) && { error: 'true' }),
    };
    // Dashboards count deploys by krane's `apply_all`, so it is sent even for a deploy that has only early phases.
    if (own.length === 0 && name !== 'apply_all') return [];
    const total = own.reduce((sum, { length }) => sum + length, 0);
    return [duration(name, total, tags)];
  });
  const gauges = stages.flatMap(({ stage, objects = 0 }): Metric[] =>
    COUNTS[stage] ? [{ type: 'gauge', name: `${COUNTS[stage]}.count`, value: objects, tags: base }] : [],
  );
  return [...durations, ...gauges];
}

/** Returns each object's time from its write to its verdict. */
function resourceMetrics({ events }: TimedEvents, base: Tags): Metric[] {
  const writes = new Map(
    events.flatMap((event) => (event.type === 'written' ? [[identityKey(event.id), event.at]] : [])),
  );
  const verdicts = new Map(
    events.flatMap((event) => (event.type === 'verdict' ? [[identityKey(event.result.id), event.at]] : [])),
  );
  const { objects = [] } = events.find((event) => event.type === 'finished')?.outcome ?? {};
  return objects.map(({ id, verdict }) => {
    const end = verdicts.get(identityKey(id)) ?? 0;
    return duration('resource', end - (writes.get(identityKey(id)) ?? end), {
      ...base,
      type: id.kind,
      status: VERDICTS[verdict],
    });
  });
}

function restartCounts({ events }: TimedEvents): Tags {
  const { objects = [] } = events.find((event) => event.type === 'finished')?.outcome ?? {};
  const count = (kind: string): string => String(objects.filter(({ id }) => id.kind === kind).length);
  return { deployments: count('Deployment'), statefulsets: count('StatefulSet'), daemonsets: count('DaemonSet') };
}
