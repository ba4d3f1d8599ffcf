import { mapReportingAll } from '../../errors.ts';
import { type ConfigRead, configReadsOf } from '../../kinds/pods/config-reads.ts';
import { CONFIG_CHANGED_AT } from '../../ownership/hand-edits.ts';
import { withOutline } from '../../ownership/outline.ts';
import { settingsOf } from '../../resource/annotations.ts';
import { type Identity, identityKey, kindKey, nameOf } from '../../resource/identity.ts';
import { isFields, type KubeObject, type Labels, valueAt, withValueAt } from '../../resource/object.ts';
import { RESTARTS_ANNOTATION, withAnnotation } from '../../resource/ownership-marks.ts';
import { type LiveObject, manifestError } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import { summarizeNames } from '../../util/text.ts';
import { isLeftOut } from '../desired/filter.ts';
import type { Filter, Removal, Step } from '../types.ts';

// When a write changes a value in a ConfigMap or Secret, davit records in an annotation on that object which workloads
// have to restart, each with a timestamp. A workload restarts if the timestamp in its pod template is older. So if a
// run is killed between the two writes, the next run finishes the restart, and nothing that is stored is derived from a
// Secret's values.

const ROLLING_KINDS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];
const STAMP_PATH = ['spec', 'template', 'metadata', 'annotations', CONFIG_CHANGED_AT];

/** The write of a ConfigMap or Secret that pods read. */
export interface ConfigWrite {
  readonly step: Step;
  /** The reads by live workloads that restart when the value changes. */
  readonly running: readonly { readonly reader: LiveObject; readonly read: ConfigRead }[];
  /** The reads by objects in the input whose pods can't start without a specific key. */
  readonly required: readonly { readonly reader: Pick<Step, 'id' | 'source'>; readonly read: ConfigRead }[];
}

export interface ConfigChange extends ConfigWrite {
  readonly before: KubeObject | undefined;
  readonly after: KubeObject;
}

/** Returns the writes of ConfigMaps and Secrets that some workload reads, each with its readers. */
export function configWritesIn(
  steps: readonly Step[],
  members: readonly LiveObject[],
  filter: Filter = { only: [], except: [] },
): ConfigWrite[] {
  const writes = steps.filter((step) => isConfig(step.id) && writesContent(step));
  if (writes.length === 0) return [];
  const stepOf = new Map(steps.map((step) => [identityKey(step.id), step]));
  const workloads = [
    ...steps.flatMap(({ id, api, live }) => (live ? [{ id, api, object: live }] : [])),
    ...members.filter(({ id }) => !stepOf.has(identityKey(id))),
  ].filter(({ id }) => ROLLING_KINDS.includes(kindKey(id)));
  const running = workloads.flatMap((reader) => {
    const settings = stepOf.get(identityKey(reader.id))?.settings ?? settingsOf(reader.object.metadata.annotations);
    if (settings.restartsOnConfig === false || settings.ignoreChanges) return [];
    const reads = configReadsOf(reader.object).filter(({ isRefreshed }) => !isRefreshed || settings.restartsOnConfig);
    return reads.map((read) => ({ reader, read }));
  });
  // A finished task that stays as it is starts no more pods.
  const starting = steps.filter(({ isTask, action }) => !isTask || action !== 'none');
  const leftOut = workloads
    .filter((live) => !stepOf.has(identityKey(live.id)) && isLeftOut(live, filter))
    .map(({ id, object }) => ({ id, body: object, source: 'which --only or --except leaves out' }));
  const required = [...starting, ...leftOut].flatMap((reader) =>
    configReadsOf(reader.body).flatMap((read) => (read.key === undefined || read.isOptional ? [] : [{ reader, read }])),
  );
  const targetOf = ({ reader, read }: { reader: { id: Identity }; read: ConfigRead }): string =>
    identityKey({ group: '', kind: read.kind, namespace: reader.id.namespace, name: read.name });
  const [runningBy, requiredBy] = [groupBy(running, targetOf), groupBy(required, targetOf)];
  return writes
    .map((step) => ({
      step,
      running: runningBy.get(identityKey(step.id)) ?? [],
      required: step.live ? (requiredBy.get(identityKey(step.id)) ?? []) : [],
    }))
    .filter((write) => write.running.length + write.required.length > 0);
}

/**
 * Throws if a change drops a key that a workload requires. Its pods would fail at their next restart, however much
 * later.
 */
export function refuseDroppedKeys(changes: readonly ConfigChange[]): void {
  mapReportingAll(changes, ({ step, required, before, after }) => {
    const [oldValues, newValues] = [valuesOf(before), valuesOf(after)];
    const broken = required.find(({ read: { key = '' } }) => oldValues.has(key) && !newValues.has(key));
    if (broken === undefined) return;
    const problem = `this drops the key ${broken.read.key}, which ${nameOf(broken.reader.id)} (${broken.reader.source}) requires`;
    throw manifestError(step, `${problem}. Keep the key, or change what reads it.`);
  });
}

/** Records the restarts that each change requires on its ConfigMap or Secret, and adds those restarts to the steps. */
export function withRestartsFor(changes: readonly ConfigChange[], steps: readonly Step[], now: number): Step[] {
  const stepOf = new Map(steps.map((step) => [identityKey(step.id), step]));
  const annotated = mapReportingAll(changes, ({ step, running, before, after }): [Step, Step] => {
    const [oldValues, newValues] = [valuesOf(before), valuesOf(after)];
    const keys = new Set(
      [...oldValues.keys(), ...newValues.keys()].filter((key) => oldValues.get(key) !== newValues.get(key)),
    );
    const due = running.filter(({ read }) => (read.key === undefined ? keys.size > 0 : keys.has(read.key)));
    if (due.length === 0) return [step, step];
    for (const { reader } of due) refuseEarlierReader(step, stepOf.get(identityKey(reader.id)));
    const readers = new Set(running.map(({ reader }) => nameOf(reader.id)));
    const restarts = Object.fromEntries([
      ...Object.entries(restartsOn(step.body)).filter(([name]) => readers.has(name)),
      ...due.map(({ reader }) => [nameOf(reader.id), stampAfter(reader.object, now)] as const),
    ]);
    return [step, { ...step, body: withAnnotation(step.body, RESTARTS_ANNOTATION, JSON.stringify(restarts)) }];
  });
  const revised = new Map(annotated);
  return withDueRestarts(
    steps.map((step) => revised.get(step) ?? step),
    [],
  );
}

/** Preserves the restart annotations of earlier runs, and restarts each workload whose timestamp is out of date. */
export function withDueRestarts(steps: readonly Step[], members: readonly LiveObject[]): Step[] {
  const carried = steps.map(withLiveRestartsAnnotation);
  const configs = [...members, ...carried.map(({ id, body }) => ({ id, object: body }))].filter(({ id }) =>
    isConfig(id),
  );
  const restarts = groupBy(
    configs.flatMap(({ id, object }) => Object.entries(restartsOn(object)).map(([name, at]) => ({ id, name, at }))),
    ({ id, name }) => `${id.namespace}/${name}`,
  );
  return carried.map((step) => {
    const { id, settings, body, live } = step;
    if (!ROLLING_KINDS.includes(kindKey(id)) || (settings.ignoreChanges && live)) return step;
    const current = [stampOf(live), stampOf(body)].reduce(later);
    const own = settings.restartsOnConfig === false ? [] : (restarts.get(`${id.namespace}/${nameOf(id)}`) ?? []);
    const due = own.filter(({ at }) => at > current);
    const stamp = due.map(({ at }) => at).reduce(later, current);
    if (due.length === 0 && (step.action === 'none' || stamp === stampOf(body))) return step;
    const stamped = withValueAt(step.action === 'none' ? withOutline(body) : body, STAMP_PATH, stamp);
    if (due.length === 0 || live === undefined) return { ...step, body: stamped };
    const reason = `to pick up new values in ${summarizeNames([...new Set(due.map((note) => nameOf(note.id)))], 3)}`;
    const change = step.action === 'none' ? ({ action: 'update', write: 'apply' } as const) : {};
    return {
      ...step,
      ...change,
      body: stamped,
      mayBeUnchanged: false,
      note: [step.note, reason].filter(Boolean).join('; '),
    };
  });
}

/** Warns of the workloads that have to restart for this run's config, and that the run doesn't write. */
export function postponedRestartWarnings(steps: readonly Step[], removals: readonly Removal[]): string[] {
  const configs = steps.filter((step) => isConfig(step.id) && step.live && writesContent(step));
  if (configs.length === 0) return [];
  const handled = [...steps, ...removals.filter(({ fate }) => fate === 'prune')];
  const handledKeys = new Set(handled.map(({ id }) => `${id.namespace}/${nameOf(id)}`));
  return configs.flatMap(({ id, body, live }) => {
    const before = live ? restartsOn(live) : {};
    const due = Object.entries(restartsOn(body)).filter(([name, at]) => at !== before[name]);
    const names = due.map(([name]) => name).filter((name) => !handledKeys.has(`${id.namespace}/${name}`));
    if (names.length === 0) return [];
    return [
      `${nameOf(id)} changes, but this run leaves out ${summarizeNames(names, 8)}. Those pods keep the old values until a deploy includes them.`,
    ];
  });
}

export function writesContent({ write }: Step): boolean {
  return write !== 'none' && write !== 'metadata';
}

function withLiveRestartsAnnotation(step: Step): Step {
  const restarts = step.live?.metadata.annotations?.[RESTARTS_ANNOTATION];
  const isCarried = restarts !== undefined && step.body.metadata.annotations?.[RESTARTS_ANNOTATION] === undefined;
  return isCarried && writesContent(step)
    ? { ...step, body: withAnnotation(step.body, RESTARTS_ANNOTATION, restarts) }
    : step;
}

/** Throws if a workload would restart before its new config is written. */
function refuseEarlierReader(config: Step, reader: Step | undefined): void {
  if (reader === undefined || reader.phase > config.phase) return;
  throw manifestError(
    config,
    `${nameOf(reader.id)} has to restart for its new values, but is not in a later phase. ` +
      'Change one of the two phases, or annotate the workload with davit.dev/restart-on-config: "false".',
  );
}

function isConfig(id: Identity): boolean {
  return kindKey(id) === 'ConfigMap' || kindKey(id) === 'Secret';
}

function valuesOf(config: KubeObject | undefined): Map<string, unknown> {
  const entries = [config?.data, config?.binaryData].filter(isFields).flatMap((map) => Object.entries(map));
  return new Map(entries.map(([key, value]) => [key, value ?? '']));
}

/** Parses the restarts annotation into timestamps by workload name. A malformed annotation counts as empty. */
function restartsOn({ metadata }: KubeObject): Labels {
  const text = metadata.annotations?.[RESTARTS_ANNOTATION];
  try {
    const entries = text === undefined ? [] : Object.entries(JSON.parse(text) as object);
    return Object.fromEntries(entries.filter(([, at]) => typeof at === 'string'));
  } catch {
    return {};
  }
}

/**
 * Returns the pod template's timestamp, or '' if it is missing or invalid. Other text could sort after every real time.
 */
function stampOf(workload: KubeObject | undefined): string {
  const stamp = valueAt(workload, ...STAMP_PATH);
  return typeof stamp === 'string' && /^\d{4}-/.test(stamp) && Date.parse(stamp) > 0 ? stamp : '';
}

/** Returns a timestamp later than the workload's, even if that one came from a machine whose clock was ahead. */
function stampAfter(workload: KubeObject, now: number): string {
  const stamp = stampOf(workload);
  const previous = stamp === '' ? -1 : Date.parse(stamp);
  return new Date(Math.max(now, previous + 1)).toISOString();
}

function later(a: string, b: string): string {
  return a > b ? a : b;
}
