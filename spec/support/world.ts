// A cluster as plain data, for specs of the pure planner.
import { policyFrom } from '../../lib/commands/resolve-options.ts';
import { definedApis } from '../../lib/kinds/custom-resource-definition.ts';
import { lookupKey } from '../../lib/plan/cluster-state.ts';
import { makePlan, proposeSteps } from '../../lib/plan/make-plan.ts';
import { lookupsFor } from '../../lib/plan/prune/evaluate.ts';
import { settingsOf } from '../../lib/resource/annotations.ts';
import { kindKey, groupVersionKindOf } from '../../lib/resource/identity.ts';
import { isFields, mergeDeep } from '../../lib/resource/object.ts';
import { withOwnershipMarks } from '../../lib/resource/ownership-marks.ts';
import { liveObject } from '../../lib/resource/resource.ts';

const RELEASE = { namespace: 'shop', name: 'default' };
const CLUSTER_SCOPED = ['Namespace', 'CustomResourceDefinition', 'PersistentVolume', 'ValidatingWebhookConfiguration'];

export function apiOf(body) {
  const namespaced = !CLUSTER_SCOPED.includes(body.kind);
  return {
    ...groupVersionKindOf(body),
    plural: `${body.kind.toLowerCase()}s`,
    namespaced,
    verbs: [],
    hasStatus: false,
  };
}

/** Returns a live object that belongs to no release. Its uid is `Kind/name`. */
export function stranger(body) {
  const api = apiOf(body);
  const stored = {
    uid: `${body.kind}/${body.metadata.name}`,
    resourceVersion: '1',
    ...(api.namespaced && { namespace: 'shop' }),
  };
  return liveObject(api, { ...body, metadata: { ...stored, ...body.metadata } });
}

/** Returns a live object with a release's ownership marks. One that `deployed` returned keeps the marks that it has. */
export function member(body) {
  const live = stranger(body);
  if (body.metadata.annotations?.['davit.dev/member']) return live;
  return { ...live, object: withOwnershipMarks(live.object, live.id, RELEASE) };
}

export const controlledBy = ({ apiVersion, kind, metadata: { name } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid: `${kind}/${name}`, controller: true }] },
});

export const policyWith = ({ mode = 'deploy', ...flags } = {}) =>
  policyFrom({ namespace: 'shop', clusterWide: true, allowMassPrune: true, ...flags }, { mode });

/**
 * Plans a deploy of `input` to a cluster that has `members`, and `strangers` that are outside the release. `cluster`
 * overrides fields of the `ClusterState`, and other options are those of the command.
 */
export function planFor({
  input = [],
  members = [],
  strangers = [],
  failures = [],
  unreadable = [],
  cluster: overrides = {},
  ...options
}) {
  const resources = input.map(resourceOf);
  const liveMembers = members.map(member);
  const others = strangers.map(stranger);
  const unownedObjects = others.filter(({ id }) =>
    resources.some((resource) => resource.id.kind === id.kind && resource.id.name === id.name),
  );
  const cluster = {
    discovery: { kinds: new Map(), staleGroups: new Set() },
    recordedScopes: [],
    revisionCount: 0,
    finishedJobs: {},
    namespace: 'unreadable',
    snapshot: { members: liveMembers, unownedObjects, autoscalers: [], listings: [], unreadable },
    lookupResults: lookupResultsFor(liveMembers, [...liveMembers, ...others], failures),
    warnings: [],
    ...overrides,
  };
  const policy = policyWith(options);
  const desired = { resources, retirements: [], excluded: [], unchecked: [] };
  return makePlan(desired, cluster, proposeSteps(desired, cluster, policy), policy);
}

export const fatesIn = ({ removals }) =>
  Object.fromEntries(removals.map(({ id, fate }) => [`${id.kind}/${id.name}`, fate]));

/** Returns the object as the server stores it once davit has created it from this template. */
export function deployed(template) {
  const [{ body }] = planFor({ input: [template] }).steps;
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = body;
  const { name: _name, namespace: _namespace, ...ownedMetadata } = metadata;
  const entry = managedBy('davit', { ...content, metadata: ownedMetadata }, { operation: 'Apply' });
  return stranger({ ...body, metadata: { ...metadata, managedFields: [entry] } }).object;
}

/** Returns the object after `manager` has merged `patch` into it, and so has taken over those fields. */
export function edited(live, manager, patch, entryFields = {}) {
  const entry = managedBy(manager, patch, entryFields);
  const earlier = (live.metadata.managedFields ?? []).map((each) => ({
    ...each,
    fieldsV1: withoutLeaves(each.fieldsV1, entry.fieldsV1),
  }));
  return mergeDeep(mergeDeep(live, patch), { metadata: { managedFields: [...earlier, entry] } });
}

/** Returns a managedFields entry that owns every field of `tree`. Lists are keyed by name if they can be, or else atomic. */
export function managedBy(manager, tree, more = {}) {
  return { manager, operation: 'Update', apiVersion: 'v1', fieldsV1: fieldSetOf(tree), ...more };
}

function fieldSetOf(value) {
  if (Array.isArray(value) && value.every((item) => item.name)) {
    return Object.fromEntries(value.map((item) => [`k:{"name":"${item.name}"}`, { '.': {}, ...fieldSetOf(item) }]));
  }
  const entries = isFields(value) ? Object.entries(value) : [];
  return Object.fromEntries(entries.map(([key, child]) => [`f:${key}`, fieldSetOf(child)]));
}

function withoutLeaves(set, taken) {
  const entries = Object.entries(set).flatMap(([key, child]) => {
    if (taken[key] === undefined) return [[key, child]];
    const rest = Object.keys(taken[key]).length === 0 ? {} : withoutLeaves(child, taken[key]);
    return Object.keys(rest).length === 0 ? [] : [[key, rest]];
  });
  return Object.fromEntries(entries);
}

function resourceOf(body) {
  const { id, api } = stranger(body);
  return {
    id,
    api,
    body: { ...body, metadata: { ...body.metadata, namespace: id.namespace || undefined } },
    source: 'app.yaml:1',
    settings: settingsOf(body.metadata.annotations),
    isGenerated: false,
  };
}

function lookupResultsFor(candidates, objects, failures) {
  const results = new Map();
  for (const live of candidates) {
    for (const lookup of lookupsFor(live)) {
      const isFound = ({ id }) =>
        lookup.about === 'instances'
          ? kindKey(id) === kindKey(definedApis(live.object)[0])
          : id.namespace === lookup.namespace;
      results.set(lookupKey(lookup), { objects: objects.filter(isFound), failures });
    }
  }
  return results;
}
