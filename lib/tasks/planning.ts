import { ClusterError } from '../errors.ts';
import type { Connection } from '../execute/run.ts';
import { validate } from '../execute/validate.ts';
import type { Cluster } from '../kube/cluster.ts';
import { questionAbout } from '../plan/judge.ts';
import { leavingMembers, makePlan } from '../plan/make-plan.ts';
import { placeManifests } from '../plan/place.ts';
import type { Plan, Policy, World } from '../plan/plan.ts';
import { strayWarnings, takesOverFromKrane } from '../plan/strays.ts';
import { surveyFor } from '../plan/survey.ts';
import { investigate } from '../release/investigate.ts';
import { observe } from '../release/observe.ts';
import type { Standing } from '../release/standing.ts';
import { isNamespace } from '../resource/identity.ts';
import type { Manifest } from '../resource/resource.ts';
import type { Catalog } from '../resource/snapshot.ts';

/** Looks at the cluster, and makes a plan that the server has accepted in a dry run. It writes nothing. */
export async function planRun(
  connection: Connection,
  manifests: readonly Manifest[],
  { catalog, record, hasNamespace }: Standing,
  policy: Policy,
): Promise<{ plan: Plan; world: World }> {
  const { cluster } = connection;
  const { release } = policy;
  const resources = placeManifests(manifests, catalog, policy);
  const bringsNamespace = !policy.pruneOnly && resources.some(({ id }) => isNamespace(id, release.namespace));
  if (!hasNamespace && !bringsNamespace) {
    throw new ClusterError(`The namespace ${release.namespace} does not exist. Check its name, or create it.`);
  }

  const snapshot = await observe(cluster, catalog, release, surveyFor(resources, record.scopes, catalog, policy));
  const questions = policy.prune ? leavingMembers(resources, snapshot, policy).map(questionAbout) : [];
  const world = {
    catalog,
    snapshot,
    recordedScopes: record.scopes,
    facts: await investigate(cluster, catalog, questions),
  };
  const plan = await validate(connection, makePlan(resources, world, policy));
  const strays =
    record.stored === undefined && takesOverFromKrane(plan) ? await findStrays(cluster, catalog, plan) : [];
  return { plan: { ...plan, warnings: [...plan.warnings, ...strays] }, world };
}

async function findStrays(cluster: Cluster, catalog: Catalog, plan: Plan): Promise<string[]> {
  const facts = await investigate(cluster, catalog, [{ about: 'contents', namespace: plan.policy.release.namespace }]);
  return [...facts.values()].flatMap(({ objects }) => strayWarnings(objects, plan));
}
