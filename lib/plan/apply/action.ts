import { CRD } from '../../kinds/custom-resource-definition.ts';
import { dataLossRiskOf, rulesOf, taskStateOf } from '../../kinds/index.ts';
import { additionsByHand, reorderedLists } from '../../ownership/hand-edits.ts';
import {
  describeField,
  fieldPath,
  fieldsOfDavit,
  hasField,
  isDavits,
  lostFields,
  metadataOfOthers,
  writesConfiguration,
} from '../../ownership/managed-fields.ts';
import { controllerManaging, toolManaging } from '../../ownership/other-tools.ts';
import { type DeployMethod, METHOD_ANNOTATION, PREFIX } from '../../resource/annotations.ts';
import { withoutPaths } from '../../resource/field-paths.ts';
import { kindKey } from '../../resource/identity.ts';
import { isKeepKey, keepMarkOf } from '../../resource/keep-annotations.ts';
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
import { abridged } from '../../util/text.ts';
import { consentFor, hasConsent } from '../prune/consent.ts';
import type { Change, Policy } from '../types.ts';
import { isJobWithSameSpec } from './job-runs.ts';
import { isSharedEjsonSecret, refuseRegeneratedValues, wasWrittenFrom } from './secrets.ts';

export const UNCHANGED: Change = { action: 'none', write: 'none' };

/** What it takes to get from the live object to the resource, whose body has its marks. */
export function changeFor(resource: Resource, live: LiveObject | undefined, policy: Policy): Change {
  if (live === undefined) return { action: 'create', write: 'apply' };
  if (isTerminating(live.object)) return { action: 'create', write: 'recreate', note: 'once the old one had gone' };

  if (isSharedEjsonSecret(resource, live, policy)) return UNCHANGED;

  const formerOwner = formerOwnerOf(resource, live, policy);
  const takeover = formerOwner === undefined ? undefined : ({ action: 'adopt', note: `from ${formerOwner}` } as const);
  const change = takeover ?? ({ action: 'update' } as const);
  if (resource.settings.ignoreChanges) {
    const isMarked = !takeover && Object.keys(ownMetadataPatch(resource.body, live.object).annotations).length === 0;
    return isMarked ? UNCHANGED : { ...change, write: 'metadata' };
  }

  refuseRegeneratedValues(resource, live.object, policy);
  const method = resource.settings.method ?? rulesOf(resource.body).method;
  if (method === 'replace-force' && mustRunAgain(resource, live.object)) return recreation(resource, live, policy);
  if (!takeover && wasWrittenFrom(withoutPaths(resource.body, resource.settings.ignoredFields), live.object))
    return repair(resource, live.object, method);
  if (!takeover && isJobWithSameSpec(resource, live.object)) return { ...change, write: 'apply' };
  // If only a Secret's values differ, they may be what a mutating webhook makes of the same template.
  const mayBeUnchanged = !takeover && hasSameDigest(resource.body, live.object);
  return { ...changeByMethod(method, change, { resource, live, policy }), ...(mayBeUnchanged && { mayBeUnchanged }) };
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
      // With no digest to compare, the server has to say whether it changed. A finished Job must not run twice.
      return { ...change, write: objectionToRecreating(resource, live, policy) ? 'apply' : 'apply-or-recreate' };
    case 'create':
      throw manifestError(
        resource,
        `it exists already, and its deploy method is create. To leave it as it is, set ${PREFIX}ignore-changes: "true".`,
      );
  }
}

/** The other release, the deploy tool or the controller that manages the object, if any does. */
export function otherManagerOf(live: LiveObject, release: ReleaseId): string | undefined {
  const owner = releaseOf(live);
  // Operators claim the Secrets that they are given, which is no reason to stop deploying a member.
  if (owner === releaseKey(release)) return toolManaging(live.object);
  return toolManaging(live.object) ?? (owner ? `the release ${owner}` : controllerManaging(live.object));
}

/** Whom the object is taken from, or nothing if it is the release's own. */
function formerOwnerOf(resource: Resource, live: LiveObject, { release, adopt }: Policy): string | undefined {
  const rival = otherManagerOf(live, release);
  if (rival && !adopt) throw manifestError(resource, `it is managed by ${rival}. To take it over, pass --adopt.`);
  if (rival || isMember(live, release)) return rival;
  return live.object.metadata.managedFields?.find(writesConfiguration)?.manager ?? 'nobody';
}

function mustRunAgain({ body, settings }: Resource, live: StoredObject): boolean {
  const { task } = rulesOf(body);
  if (task === undefined) return false;
  const isAskedFor = task.runsEveryDeploy || settings.method === 'replace-force';
  return isAskedFor || taskStateOf(live) === 'failed';
}

function recreation(resource: Resource, live: LiveObject, policy: Policy): Change {
  const objection = objectionToRecreating(resource, live, policy);
  if (objection) throw manifestError(resource, `replace-force would delete it, but ${objection}.`);
  return { action: 'recreate', write: 'recreate' };
}

/** The template is the one last deployed. Immutable fields can't have drifted, so no repair needs a delete. */
function repair({ body, settings: { ignoredFields } }: Resource, live: StoredObject, method: DeployMethod): Change {
  const wanted = withoutPaths(body, ignoredFields);
  const lost = [...lostFields(wanted, live), ...additionsByHand(live, 'pod-template', ignoredFields).fields];
  const reordered = reorderedLists(wanted, live).map((path) => `the order of ${path}`);
  if (lost.length + reordered.length === 0) return UNCHANGED;
  const others = live.metadata.managedFields?.filter((entry) => !isDavits(entry)) ?? [];
  const editors = others.filter(({ fieldsV1 }) => lost.some((path) => hasField(fieldsV1, path)));
  const what = abridged([...new Set(lost.map(describeField)), ...reordered], 3);
  const by = editors.length > 0 ? `by ${[...new Set(editors.map(({ manager }) => manager))].join(' and ')} ` : '';
  const write = method === 'replace' ? 'put' : 'apply';
  return { action: 'update', write, mayBeUnchanged: true, note: `undoing an edit ${by}to ${what}` };
}

/** The merge patch of `metadata` that updates davit's own labels and annotations, and keep marks, and nothing else. */
export function ownMetadataPatch(body: KubeObject, live: StoredObject): Record<keyof LabelsAndAnnotations, object> {
  const owned = fieldsOfDavit(live);
  const changesTo = (field: keyof LabelsAndAnnotations): Record<string, string | null> => {
    const [wanted = {}, present = {}] = [body.metadata[field], live.metadata[field]];
    const isOutdated = (key: string): boolean =>
      key in wanted ? wanted[key] !== present[key] : hasField(owned, fieldPath('metadata', field, key));
    const isWritten = (key: string): boolean =>
      key === MEMBER_ANNOTATION || (key.startsWith(PREFIX) && !OWN_ANNOTATIONS.includes(key)) || isKeepKey(key);
    const keys = Object.keys({ ...present, ...wanted }).filter((key) => isWritten(key) && isOutdated(key));
    return Object.fromEntries(keys.map((key) => [key, wanted[key] ?? null]));
  };
  const [labels, annotations] = [changesTo('labels'), changesTo('annotations')];
  if (Object.keys({ ...labels, ...annotations }).length === 0) return { labels, annotations };
  // The digest would claim that the template was written, so it goes when anything here is.
  return { labels, annotations: { ...annotations, [DIGEST_ANNOTATION]: null } };
}

/** Why replace-force must not delete this object. */
export function objectionToRecreating({ body }: Resource, live: LiveObject, policy: Policy): string | undefined {
  if (isTerminating(live.object)) return undefined;
  const mark = keepMarkOf(body.metadata) ?? keepMarkOf(metadataOfOthers(live.object));
  if (mark) return `it is marked ${mark}. Remove the mark, or set ${METHOD_ANNOTATION}: apply`;
  const dataLossRisk = dataLossRiskOf(live);
  // No consent will do for these, since what they hold includes objects that the plan counts on.
  if (['Namespace', CRD].includes(kindKey(live.id))) return `${dataLossRisk}. Set ${METHOD_ANNOTATION}: apply`;
  return dataLossRisk && !hasConsent(live.id, policy) ? `${dataLossRisk}. ${consentFor(live.id)}` : undefined;
}
