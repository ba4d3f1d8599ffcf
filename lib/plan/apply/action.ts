import { CRD } from '../../kinds/custom-resource-definition.ts';
import { dataLossRiskOf, rulesOf, taskStateOf } from '../../kinds/index.ts';
import { additionsByHand, reorderedLists } from '../../ownership/hand-edits.ts';
import {
  describeField,
  fieldPath,
  fieldsOfDavit,
  hasField,
  isDavitEntry,
  lostFields,
  metadataOfOthers,
  writesConfiguration,
} from '../../ownership/managed-fields.ts';
import { controllerManaging, toolManaging } from '../../ownership/other-tools.ts';
import { type DeployMethod, METHOD_ANNOTATION, PREFIX } from '../../resource/annotations.ts';
import { withoutPaths } from '../../resource/field-paths.ts';
import { kindKey } from '../../resource/identity.ts';
import { isKeepMarkKey, keepMarkOf } from '../../resource/keep-annotations.ts';
import { isTerminating, type KubeObject, type LabelsAndAnnotations, type StoredObject } from '../../resource/object.ts';
import {
  DIGEST_ANNOTATION,
  hasSameDigest,
  isMember,
  MEMBER_ANNOTATION,
  OWN_ANNOTATIONS,
  type ReleaseId,
  releaseKey,
  releaseOf,
} from '../../resource/ownership-marks.ts';
import { type LiveObject, manifestError, type Resource } from '../../resource/resource.ts';
import { summarizeNames } from '../../util/text.ts';
import { allowDeleteAdvice, hasConsent } from '../prune/consent.ts';
import type { Change, Policy } from '../types.ts';
import { isJobWithSameSpec } from './job-runs.ts';
import { isSharedEjsonSecret, refuseRegeneratedValues, wasWrittenFrom } from './secrets.ts';

export const UNCHANGED: Change = { action: 'none', write: 'none' };

/** Decides how to bring the live object in line with the resource, whose body already has the ownership marks. */
export function changeFor(resource: Resource, live: LiveObject | undefined, policy: Policy): Change {
  if (live === undefined) return { action: 'create', write: 'apply' };
  if (isTerminating(live.object)) return { action: 'create', write: 'recreate', note: 'after the old one is deleted' };

  if (isSharedEjsonSecret(resource, live, policy)) return UNCHANGED;

  const formerOwner = formerOwnerOf(resource, live, policy);
  const adoption = formerOwner === undefined ? undefined : ({ action: 'adopt', note: `from ${formerOwner}` } as const);
  const change = adoption ?? ({ action: 'update' } as const);
  if (resource.settings.ignoreChanges) {
    const isMetadataCurrent =
      !adoption && Object.keys(ownMetadataPatch(resource.body, live.object).annotations).length === 0;
    return isMetadataCurrent ? UNCHANGED : { ...change, write: 'metadata' };
  }

  refuseRegeneratedValues(resource, live.object, policy);
  const method = resource.settings.method ?? rulesOf(resource.body).method;
  if (method === 'replace-force' && mustRunAgain(resource, live.object)) return recreation(resource, live, policy);
  if (!adoption && wasWrittenFrom(withoutPaths(resource.body, resource.settings.ignoredFields), live.object))
    return repair(resource, live.object, method);
  if (!adoption && isJobWithSameSpec(resource, live.object)) return { ...change, write: 'apply' };
  // If only a Secret's values differ, they may be what a mutating webhook makes of the same template.
  const mayBeUnchanged = !adoption && hasSameDigest(resource.body, live.object);
  return { ...changeByMethod(method, change, { resource, live, policy }), ...(mayBeUnchanged && { mayBeUnchanged }) };
}

/** Names the other release, deploy tool or controller that manages the object. Returns undefined if there is none. */
export function otherManagerOf(live: LiveObject, release: ReleaseId): string | undefined {
  const owner = releaseOf(live);
  // Operators add owner references to the Secrets that they are given, which is no reason to stop deploying a member.
  if (owner === releaseKey(release)) return toolManaging(live.object);
  return toolManaging(live.object) ?? (owner ? `the release ${owner}` : controllerManaging(live.object));
}

/** Returns the merge patch of `metadata` that updates only davit's own labels and annotations, and keep marks. */
export function ownMetadataPatch(body: KubeObject, live: StoredObject): Record<keyof LabelsAndAnnotations, object> {
  const owned = fieldsOfDavit(live);
  const changesTo = (field: keyof LabelsAndAnnotations): Record<string, string | null> => {
    const [wanted = {}, present = {}] = [body.metadata[field], live.metadata[field]];
    const isOutdated = (key: string): boolean =>
      key in wanted ? wanted[key] !== present[key] : hasField(owned, fieldPath('metadata', field, key));
    const isWritten = (key: string): boolean =>
      key === MEMBER_ANNOTATION || (key.startsWith(PREFIX) && !OWN_ANNOTATIONS.includes(key)) || isKeepMarkKey(key);
    const keys = Object.keys({ ...present, ...wanted }).filter((key) => isWritten(key) && isOutdated(key));
    return Object.fromEntries(keys.map((key) => [key, wanted[key] ?? null]));
  };
  const [labels, annotations] = [changesTo('labels'), changesTo('annotations')];
  if (Object.keys({ ...labels, ...annotations }).length === 0) return { labels, annotations };
  // Remove the digest, since it would imply that the whole template was written.
  return { labels, annotations: { ...annotations, [DIGEST_ANNOTATION]: null } };
}

/** Returns the reason why replace-force must not delete this object, or undefined if it may. */
export function whyNotRecreate({ body }: Resource, live: LiveObject, policy: Policy): string | undefined {
  if (isTerminating(live.object)) return undefined;
  const mark = keepMarkOf(body.metadata) ?? keepMarkOf(metadataOfOthers(live.object));
  if (mark) return `it is marked ${mark}. Remove the mark, or set ${METHOD_ANNOTATION}: apply`;
  const dataLossRisk = dataLossRiskOf(live);
  // --allow-delete doesn't apply to these kinds, since deleting one also deletes objects that the plan relies on.
  if (['Namespace', CRD].includes(kindKey(live.id))) return `${dataLossRisk}. Set ${METHOD_ANNOTATION}: apply`;
  return dataLossRisk && !hasConsent(live.id, policy) ? `${dataLossRisk}. ${allowDeleteAdvice(live.id)}` : undefined;
}

function changeByMethod(
  method: DeployMethod,
  change: Omit<Change, 'write'>,
  { resource, live, policy }: { resource: Resource; live: LiveObject; policy: Policy },
): Change {
  switch (method) {
    case 'apply':
      return { ...change, write: 'apply' };
    case 'replace':
      return { ...change, write: 'put' };
    case 'replace-force':
      if (change.action !== 'adopt') return recreation(resource, live, policy);
      // There is no digest to compare, so the server has to say whether it changed. A finished Job must not run twice.
      return { ...change, write: whyNotRecreate(resource, live, policy) ? 'apply' : 'apply-or-recreate' };
    case 'create':
      throw manifestError(
        resource,
        `it exists already, but its deploy method is "create". To leave it as it is, set ${PREFIX}ignore-changes: "true".`,
      );
  }
}

/**
 * Names the manager that the object is adopted from, or returns undefined for a member. Throws if --adopt is required.
 */
function formerOwnerOf(resource: Resource, live: LiveObject, { release, adopt }: Policy): string | undefined {
  const otherManager = otherManagerOf(live, release);
  if (otherManager && !adopt)
    throw manifestError(resource, `it is managed by ${otherManager}. To take it over, pass --adopt.`);
  if (otherManager || isMember(live, release)) return otherManager;
  return live.object.metadata.managedFields?.find(writesConfiguration)?.manager ?? 'nobody';
}

function mustRunAgain({ body, settings, chart }: Resource, live: StoredObject): boolean {
  const { task } = rulesOf(body);
  if (task === undefined) return false;
  // Helm leaves an unchanged Pod alone.
  const isAskedFor = (task.runsEveryDeploy && !chart) || settings.method === 'replace-force';
  return isAskedFor || taskStateOf(live) === 'failed';
}

function recreation(resource: Resource, live: LiveObject, policy: Policy): Change {
  const blocker = whyNotRecreate(resource, live, policy);
  if (blocker) throw manifestError(resource, `replace-force would delete it, but ${blocker}.`);
  return { action: 'recreate', write: 'recreate' };
}

/** Plans the repair of any drift from an unchanged template. Immutable fields can't drift, so this never recreates. */
function repair({ body, settings: { ignoredFields } }: Resource, live: StoredObject, method: DeployMethod): Change {
  const wanted = withoutPaths(body, ignoredFields);
  const lost = [...lostFields(wanted, live), ...additionsByHand(live, 'pod-template', ignoredFields).fields];
  const reordered = reorderedLists(wanted, live).map((path) => `the order of ${path}`);
  if (lost.length + reordered.length === 0) return UNCHANGED;
  const others = live.metadata.managedFields?.filter((entry) => !isDavitEntry(entry)) ?? [];
  const editors = others.filter(({ fieldsV1 }) => lost.some((path) => hasField(fieldsV1, path)));
  const what = summarizeNames([...new Set(lost.map(describeField)), ...reordered], 3);
  const by = editors.length > 0 ? `by ${[...new Set(editors.map(({ manager }) => manager))].join(' and ')} ` : '';
  const write = method === 'replace' ? 'put' : 'apply';
  return { action: 'update', write, mayBeUnchanged: true, note: `undoing an edit ${by}to ${what}` };
}
