import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError } from '../errors.ts';
import { hasStatus, ignoring, lacksRights } from '../kube/api-error.ts';
import type { Cluster, List, Lister, Query } from '../kube/client.ts';
import { discover } from '../kube/discovery.ts';
import { collectionPath } from '../kube/paths.ts';
import { type Facts, type Finding, type Question, questionKey, WORKLOAD_KINDS } from '../plan/cluster-state.ts';
import type { UserInfo } from '../plan/prune/own-access.ts';
import { type Catalog, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, coreApi, kindKey } from '../resource/identity.ts';
import { liveObject, referenceTo } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { findNeighbours } from './neighbours.ts';

interface Sources {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly list: Lister;
}

/** Answers the guards' questions. A list that fails is part of the answer, and is never taken for an empty one. */
export async function investigate(cluster: Cluster, catalog: Catalog, questions: readonly Question[]): Promise<Facts> {
  return new Map(await Promise.all(ask(cluster, catalog, questions)));
}

/** The same for someone in a hurry. A question that gets no answer in time is left out. */
export async function investigateWithin(
  seconds: number,
  cluster: Cluster,
  catalog: Catalog,
  questions: readonly Question[],
): Promise<Facts> {
  const facts = new Map<string, Finding>();
  const answers = ask(cluster, catalog, questions).map(async (entry) => facts.set(...(await entry)));
  await Promise.race([Promise.allSettled(answers), sleep(seconds * 1000, undefined, { ref: false })]);
  return new Map(facts);
}

function ask(cluster: Cluster, catalog: Catalog, questions: readonly Question[]): Promise<[string, Finding]>[] {
  const distinct = new Map(questions.map((question) => [questionKey(question), question]));
  const sources = { cluster, catalog, list: sharingLists(cluster) };
  return [...distinct].map(async ([key, question]): Promise<[string, Finding]> => [
    key,
    await answer(sources, question),
  ]);
}

/** Several questions can need the same list. */
function sharingLists(cluster: Cluster): Lister {
  const lists = new Map<string, Promise<List>>();
  return (query) => {
    const { api, namespace, labelSelector, fieldSelector, metadataOnly = false } = query;
    const key = [collectionPath(api, namespace), labelSelector, fieldSelector, metadataOnly].join(' ');
    const list = lists.get(key) ?? cluster.list(query);
    lists.set(key, list);
    return list;
  };
}

async function answer({ cluster, catalog, list }: Sources, question: Question): Promise<Finding> {
  const apis = preferredApis(catalog);
  switch (question.about) {
    case 'workloads': {
      const kinds = apis.filter((api) => WORKLOAD_KINDS.includes(kindKey(api)));
      return listAll(
        list,
        kinds.map((api) => ({ api, namespace: question.namespace })),
      );
    }
    case 'users': {
      const kinds = apis.filter((api) => question.kinds.includes(kindKey(api)));
      return listAll(
        list,
        kinds.map((api) => ({ api, namespace: '' })),
      );
    }
    case 'neighbours':
      return findNeighbours(list, catalog, question);
    case 'contents': {
      // The run may have changed or pruned CRDs by now, and discovery still lists a pruned one for a moment.
      const current = await discover(cluster.transport);
      const kinds = preferredApis(current).filter((api) => isContent(api) && !current.staleGroups.has(api.group));
      const queries = kinds.map((api) => ({ api, namespace: question.namespace, metadataOnly: true }));
      const { objects, failures } = await listAll(list, queries, [404]);
      const unanswered = [...current.staleGroups].map((group) => `the API ${group} is not answering`);
      return { objects, failures: [...failures, ...unanswered] };
    }
    case 'tokens':
      return listTokens(list, question.namespace);
    case 'objects': {
      const { api, namespace, selector } = question;
      // Its CRD may be in the input, and not be there yet.
      return listOne(list, { api, namespace, labelSelector: formatSelector(selector) || undefined }, [404]);
    }
    case 'instances': {
      const api = apis.find(({ plural, group }) => `${plural}.${group}` === question.definition);
      // Instances outlive the serving of their version.
      if (api === undefined) return { objects: [], failures: ['the server serves no version of its kind'] };
      return listAll(list, [{ api, namespace: '', metadataOnly: true }]);
    }
    case 'definition':
      return readDefinition(cluster, catalog, question.definition);
  }
}

async function listTokens(list: Lister, namespace: string): Promise<Finding> {
  const fieldSelector = 'type=kubernetes.io/service-account-token';
  const query = { api: coreApi('Secret'), namespace, metadataOnly: true, fieldSelector };
  if (!(await list(query).then(() => false, lacksRights))) return listOne(list, query);
  const reason = `the right to list secrets in ${namespace} is missing`;
  return { objects: [], failures: [], gaps: [{ reason, isForbidden: true, isNeeded: true }] };
}

async function readDefinition(cluster: Cluster, { kinds }: Catalog, name: string): Promise<Finding> {
  const [api] = kinds.get('CustomResourceDefinition.apiextensions.k8s.io') ?? [];
  try {
    const object = api && (await cluster.get(referenceTo(api, '', name), { metadataOnly: true }));
    return { objects: api && object ? [liveObject(api, object)] : [], failures: [] };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { objects: [], failures: [error.message] };
  }
}

function isContent({ namespaced, verbs, kind }: ApiResource): boolean {
  return namespaced && verbs.includes('list') && verbs.includes('delete') && kind !== 'Event';
}

async function listAll(
  list: Lister,
  queries: readonly Query[],
  meaningEmpty: readonly number[] = [],
): Promise<Finding> {
  const findings = await Promise.all(queries.map((query) => listOne(list, query, meaningEmpty)));
  return {
    objects: findings.flatMap(({ objects }) => objects),
    failures: findings.flatMap(({ failures }) => failures),
  };
}

async function listOne(list: Lister, query: Query, meaningEmpty: readonly number[] = []): Promise<Finding> {
  try {
    const { items } = await list(query);
    return { objects: items.map((object) => liveObject(query.api, object)), failures: [] };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return { objects: [], failures: hasStatus(error, ...meaningEmpty) ? [] : [error.message] };
  }
}

export async function currentUser({ transport }: Cluster): Promise<UserInfo | undefined> {
  const review = await transport
    .send<{ status: { userInfo: UserInfo } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }),
    })
    .catch(ignoring(403, 404));
  return review?.body.status.userInfo;
}

/** Deletions that follow each other this quickly are judged on the same lists. */
const RECENT_MS = 1000;

/** Makes a function like `investigate` that gives its last answer again, while that is recent and covers the questions. */
export function recentFacts(cluster: Cluster, catalog: Catalog): (questions: readonly Question[]) => Promise<Facts> {
  let last: { readonly keys: ReadonlySet<string>; readonly facts: Promise<Facts>; expiresAt: number } | undefined;
  return (questions) => {
    const keys = new Set(questions.map(questionKey));
    if (last && Date.now() < last.expiresAt && [...keys].every((key) => last?.keys.has(key))) return last.facts;
    const facts = investigate(cluster, catalog, questions).finally(() => (current.expiresAt = Date.now() + RECENT_MS));
    const current = { keys, facts, expiresAt: Infinity };
    last = current;
    return facts;
  };
}
