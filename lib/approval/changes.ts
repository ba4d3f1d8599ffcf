import { isDeepStrictEqual } from 'node:util';
import { preview } from '../diff/preview.ts';
import type { Action, FieldChange, PreviewedRemoval } from '../events.ts';
import { CONFIG_CHANGED_AT } from '../ownership/hand-edits.ts';
import { NAMESPACE_STEP_SOURCE } from '../plan/apply/steps.ts';
import type { Plan, Step } from '../plan/types.ts';
import { redactResult } from '../redaction/output.ts';
import { type Redact, REDACTED, Redactor } from '../redaction/redactor.ts';
import { redactValue } from '../redaction/values.ts';
import { PREFIX } from '../resource/annotations.ts';
import { ambiguousKinds, describerIn, type Identity, identityKey } from '../resource/identity.ts';
import { isSecret, type KubeObject, type Labels } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import type { Session } from '../session.ts';
import { sha256, toJson } from '../util/json.ts';

/** One write of a plan, in a form that can be saved and compared. It holds no secret, and no digest of one. */
export interface PinnedWrite {
  readonly id: Identity;
  readonly action: Action;
  /** A digest of the template. For a Secret it is the type, the labels and the keys, in plain JSON. */
  readonly template: string;
  /** The digest that a planner without the ejson key gets. It may depend on a secret, and so is never saved. */
  readonly templateWithoutEjson?: string;
  /** For a Helm hook, the event that it runs at. */
  readonly hook?: string;
  /** Whom the object is adopted from. */
  readonly adoption?: string;
  readonly diff: readonly FieldChange[];
  /** The planner had no right to a dry run, which may show that this write changes nothing. */
  readonly mayBeUnchanged?: boolean;
}

export interface PinnedRemoval extends Pick<PreviewedRemoval, 'id' | 'fate' | 'reason' | 'diff'> {
  readonly uid: string;
}

export interface PinnedChanges {
  readonly writes: readonly PinnedWrite[];
  readonly removals: readonly PinnedRemoval[];
}

const MAX_FIELDS_SHOWN = 5;
const MAX_VALUE_LENGTH = 60;

/** Returns what a plan changes, without what varies by itself: statuses, autoscaled replicas and timestamps. */
export async function pinChanges(
  { client, redact, decryptedValues }: Session & { readonly decryptedValues: readonly string[] },
  plan: Plan,
  manifests: readonly Manifest[],
): Promise<PinnedChanges> {
  const described = redactResult({ ...(await preview(client, plan, 'no-dry-runs')), unchecked: [] }, redact);
  const decrypted = manifests.filter(({ isFromEjson, encryptedData }) => isFromEjson && !encryptedData);
  const pinTemplate = templatePinner(manifests, decryptedValues);
  const pinWithoutEjson =
    decrypted.length > 0
      ? templatePinner(
          manifests.filter(({ isFromEjson }) => !isFromEjson),
          decryptedValues,
        )
      : undefined;
  const templates = new Map(plan.wanted.map(({ id, body }) => [identityKey(id), body]));

  const writes = plan.steps.flatMap((step, index): PinnedWrite[] => {
    const { id, action, note } = step;
    // Another release of the same run may have created the Namespace by then.
    const mayBeUnchanged = step.source === NAMESPACE_STEP_SOURCE || step.mayBeUnchanged;
    if (action === 'none') return [];
    const body = templates.get(identityKey(id)) ?? step.body;
    const diff = stableChanges(step, described.steps[index]?.diff ?? []);
    const adoption = action === 'adopt' ? note : undefined;
    return [
      {
        id,
        action,
        adoption,
        template: pinTemplate(body),
        templateWithoutEjson: pinWithoutEjson?.(body),
        diff,
        mayBeUnchanged,
      },
    ];
  });
  // Whether an earlier run has left a hook's object behind makes no difference to what was approved.
  const hooks = plan.hooks.map(({ id, body, event }): PinnedWrite => ({
    id,
    hook: event,
    action: 'create',
    template: pinTemplate(body),
    diff: [],
  }));
  const uids = new Map(plan.removals.map(({ id, object }) => [identityKey(id), object.metadata.uid]));
  const removals = described.removals
    .filter(({ fate }) => fate !== 'retain' && fate !== 'unknown')
    .map(({ id, fate, reason, diff }) => ({ id, uid: uids.get(identityKey(id)) ?? '', fate, reason, diff }));
  // Through JSON, so that it compares equal to one that was read from a file.
  return JSON.parse(toJson({ writes: [...writes, ...hooks], removals })) as PinnedChanges;
}

/** Describes each way in which `current` goes beyond or falls short of `approved`. Only deletions may be fewer. */
export function differencesBetween(approved: PinnedChanges, current: PinnedChanges, namespace: string): string[] {
  const describe = describerIn(namespace, ambiguousKinds([...approved.writes, ...current.writes, ...current.removals]));
  const [approvedWrites, currentWrites, approvedRemovals] = [
    byId(approved.writes),
    byId(current.writes),
    byId(approved.removals),
  ];
  const dropped = approved.writes.filter((write) => !write.mayBeUnchanged && !currentWrites.has(keyOf(write)));
  const differences = [
    ...current.writes.map((write) => [write.id, writeDifference(approvedWrites.get(keyOf(write)), write)] as const),
    ...dropped.map(({ id, action }) => [id, `the plan would ${action} it, and this run would not`] as const),
    ...current.removals.map(
      (removal) => [removal.id, removalDifference(approvedRemovals.get(keyOf(removal)), removal)] as const,
    ),
  ];
  return differences.flatMap(([id, difference]) => (difference ? [`${describe(id)}: ${difference}`] : []));
}

/**
 * Returns a function that pins a template. Where it quotes a Secret of the input, the Secret's name and key stand in for
 * the value. Live Secrets play no part, since the planner may lack the right to read them.
 */
function templatePinner(
  manifests: readonly Manifest[],
  decryptedValues: readonly string[],
): (body: KubeObject) => string {
  const secrets = manifests.map(({ body }) => body).filter(isSecret);
  const { addSecrets, addSecretValues, redact, secretsIn } = new Redactor();
  addSecrets(secrets);
  addSecretValues(decryptedValues);
  const keysByValue = new Map(
    secrets.flatMap(({ data, metadata }) =>
      Object.entries((data ?? {}) as Labels).map(([key, value]) => [
        Buffer.from(value, 'base64').toString().trim(),
        `${metadata.name}/${key}`,
      ]),
    ),
  );
  return (body) => {
    if (isSecret(body)) return pinSecret(body, redact);
    const quoted = secretsIn(body).flatMap((text) => keysByValue.get(text) ?? []);
    return sha256([toJson(redactValue(body, redact)), ...quoted].join(' '));
  };
}

function pinSecret(body: KubeObject, redact: Redact): string {
  const { labels, annotations = {} } = body.metadata;
  const keys = Object.keys(body.data ?? {}).sort();
  // A Secret's other annotations may hold anything, such as a checksum of its values.
  const settings = Object.entries(annotations).map(([key, value]) =>
    key.startsWith(PREFIX) ? `${key}=${value}` : key,
  );
  return toJson({
    type: body.type,
    immutable: body.immutable,
    labels: redactValue(labels, redact),
    annotations: settings.sort(),
    keys,
  });
}

function stableChanges({ isTask, isAutoscaled, write }: Step, diff: readonly FieldChange[]): FieldChange[] {
  // What a finished task differs in from its successor says nothing. Its template is pinned all the same.
  if (isTask && write === 'recreate') return [];
  return diff
    .filter(({ path }) => !(isAutoscaled && path === 'spec.replicas'))
    .map((change) => (change.path.includes(CONFIG_CHANGED_AT) ? { path: change.path } : change));
}

function writeDifference(approved: PinnedWrite | undefined, current: PinnedWrite): string | undefined {
  if (approved === undefined)
    return [`this run would ${current.action} it, and the plan would not`, ...fieldDifferences([], current.diff)].join(
      '\n',
    );
  // A finished task may have been deleted by its TTL since.
  const isGoneAlready = approved.action === 'recreate' && approved.diff.length === 0 && current.action === 'create';
  if (approved.action !== current.action && !isGoneAlready)
    return `this run would ${current.action} it, and the plan would ${approved.action} it`;
  if (approved.adoption !== current.adoption)
    return `this run would adopt it ${current.adoption}, and the plan ${approved.adoption}`;
  const fields = isGoneAlready ? [] : fieldDifferences(approved.diff, current.diff);
  if (approved.template !== current.template && approved.template !== current.templateWithoutEjson)
    return ['its template is not the one that was planned', ...fields].join('\n');
  return fields.length > 0
    ? ['the fields that would change are not those of the plan', ...fields].join('\n')
    : undefined;
}

function removalDifference(approved: PinnedRemoval | undefined, current: PinnedRemoval): string | undefined {
  // Letting go of an object is less than deleting it. A target that waits may be pruned as soon as its successor is up.
  const deletes = ({ fate }: PinnedRemoval): boolean => fate !== 'let-go';
  const what = deletes(current) ? 'prune it' : 'take it out of the release';
  if (approved === undefined || (deletes(current) && !deletes(approved)))
    return `this run would ${what}, and the plan would not`;
  if (approved.uid !== current.uid) return 'it has been deleted and created again since the plan was made';
  if (
    approved.fate === 'prune' &&
    current.fate === 'prune' &&
    current.reason !== '' &&
    approved.reason !== current.reason
  ) {
    return `pruning it is not as planned: ${current.reason}`;
  }
  const fields = current.diff.length > 0 ? fieldDifferences(approved.diff, current.diff) : [];
  return fields.length > 0
    ? ["its Retirement's patch is not the one that was planned", ...fields].join('\n')
    : undefined;
}

function fieldDifferences(approved: readonly FieldChange[], current: readonly FieldChange[]): string[] {
  const [planned, now] = [approved, current].map((diff) => new Map(diff.map((change) => [change.path, change])));
  const paths = [...new Set([...current, ...approved].map(({ path }) => path))];
  const lines = paths
    .filter((path) => !isSameChange(planned?.get(path), now?.get(path)))
    .map((path) => `  ${path}: planned ${describeChange(planned?.get(path))}; now ${describeChange(now?.get(path))}`);
  const more = lines.length - MAX_FIELDS_SHOWN;
  return more > 0 ? [...lines.slice(0, MAX_FIELDS_SHOWN), `  and ${more} more fields`] : lines;
}

function isSameChange(a: FieldChange | undefined, b: FieldChange | undefined): boolean {
  if (a === undefined || b === undefined) return false;
  return isSameValue(a.before, b.before) && isSameValue(a.after, b.after);
}

/** The two sides may know different Secrets, and so redact different parts of the same value. */
function isSameValue(left: unknown, right: unknown): boolean {
  if (isDeepStrictEqual(left, right)) return true;
  if (left === undefined || right === undefined) return false;
  if (left === REDACTED || right === REDACTED) return true;
  const [leftText, rightText] = [toJson(left), toJson(right)];
  return couldBeRedactionOf(leftText, rightText) || couldBeRedactionOf(rightText, leftText);
}

/** Checks whether `text` has everything of `redacted` that is not hidden, in the same order. */
function couldBeRedactionOf(redacted: string, text: string): boolean {
  const [first = '', ...middle] = redacted.split(REDACTED);
  const last = middle.pop();
  if (last === undefined || !text.startsWith(first)) return false;
  let position = first.length;
  for (const part of middle) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.slice(position).endsWith(last);
}

function describeChange(change: FieldChange | undefined): string {
  if (change === undefined) return 'no change';
  const describe = (value: unknown): string => {
    const text = value === undefined ? 'unset' : toJson(value);
    return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
  };
  return 'before' in change || 'after' in change
    ? `${describe(change.before)} → ${describe(change.after)}`
    : 'a restart';
}

function byId<Item extends { readonly id: Identity }>(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [keyOf(item), item]));
}

function keyOf({ id, hook = '' }: Pick<PinnedWrite, 'id' | 'hook'>): string {
  return `${identityKey(id)} ${hook}`;
}
