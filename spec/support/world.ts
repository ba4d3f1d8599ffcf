// A cluster as plain data, for specs of the pure planner.
import { definedApis } from '../../lib/kinds/custom-resource-definition.ts';
import { lookupsFor } from '../../lib/plan/prune/evaluate.ts';
import { makePlan, proposeSteps } from '../../lib/plan/make-plan.ts';
import { kindKey, typeOf } from '../../lib/resource/identity.ts';
import { withMarks } from '../../lib/resource/ownership-marks.ts';
import { liveObject } from '../../lib/resource/resource.ts';
import { settingsOf } from '../../lib/resource/annotations.ts';
import { lookupKey } from '../../lib/plan/cluster-state.ts';
import { policyFrom } from '../../lib/commands/resolve-options.ts';

const RELEASE = { namespace: 'shop', name: 'default' };
const CLUSTER_SCOPED = ['Namespace', 'CustomResourceDefinition', 'PersistentVolume', 'ValidatingWebhookConfiguration'];

function apiOf(body) {
  const namespaced = !CLUSTER_SCOPED.includes(body.kind);
  return { ...typeOf(body), plural: `${body.kind.toLowerCase()}s`, namespaced, verbs: [], hasStatus: false };
}

/** An object in the cluster. Its uid is `Kind/name`. */
export function stranger(body) {
  const api = apiOf(body);
  const stored = {
    uid: `${body.kind}/${body.metadata.name}`,
    resourceVersion: '1',
    ...(api.namespaced && { namespace: 'shop' }),
  };
  return liveObject(api, { ...body, metadata: { ...stored, ...body.metadata } });
}

export function member(body) {
  const live = stranger(body);
  return { ...live, object: withMarks(live.object, live.id, RELEASE) };
}

export const controlledBy = ({ apiVersion, kind, metadata: { name } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid: `${kind}/${name}`, controller: true }] },
});

/** The plan for deploying `input` to a cluster that holds `members` and `strangers`. */
export function planFor({ input = [], members = [], strangers = [], failures = [], ...options }) {
  const resources = input.map((body) => {
    const { id, api } = stranger(body);
    const placed = { ...body, metadata: { ...body.metadata, namespace: id.namespace || undefined } };
    return {
      id,
      api,
      body: placed,
      source: 'app.yaml:1',
      settings: settingsOf(body.metadata.annotations),
      isGenerated: false,
    };
  });
  const lives = members.map(member);
  const all = [...lives, ...strangers.map(stranger)];
  const lookupResults = new Map();
  for (const [live, question] of lives.flatMap((each) => lookupsFor(each).map((one) => [each, one]))) {
    const isAnswer = ({ id }) =>
      question.about === 'instances'
        ? kindKey(id) === kindKey(definedApis(live.object)[0])
        : id.namespace === question.namespace;
    lookupResults.set(lookupKey(question), { objects: all.filter(isAnswer), failures });
  }
  const snapshot = { members: lives, unownedObjects: [], autoscalers: [], listings: [], unreadable: [] };
  const world = {
    discovery: { kinds: new Map(), staleGroups: new Set() },
    recordedScopes: [],
    finishedJobs: {},
    namespace: 'unreadable',
    snapshot,
    lookupResults,
    warnings: [],
  };
  const { mode = 'deploy', ...flags } = options;
  const policy = policyFrom({ namespace: 'shop', clusterWide: true, allowMassPrune: true, ...flags }, { mode });
  const desired = { resources, retirements: [], excluded: [], unchecked: [] };
  return makePlan(desired, world, proposeSteps(desired, world, policy), policy);
}

export const fatesIn = ({ removals }) =>
  Object.fromEntries(removals.map(({ id, fate }) => [`${id.kind}/${id.name}`, fate]));
