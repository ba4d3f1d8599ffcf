import type { Cluster } from '../kube/client.ts';
import { investigate } from './lookups.ts';
import { questionKey, type Catalog, type Facts, type Question } from '../plan/cluster-state.ts';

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
