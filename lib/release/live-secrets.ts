import type { Cluster } from '../kube/cluster.ts';
import { coreApi, kindKey, type Scope } from '../resource/identity.ts';
import { releaseLabels, type ReleaseId } from '../resource/marks.ts';
import { redactorFor, type Redact } from '../resource/redaction.ts';
import type { Catalog } from '../resource/snapshot.ts';
import { investigate } from './investigate.ts';

/** Takes out the values that the release's Secrets have in the cluster, as far as those may be read. */
export async function liveRedactor(
  cluster: Cluster,
  catalog: Catalog,
  release: ReleaseId,
  scopes: readonly Scope[],
): Promise<Redact> {
  const question = { about: 'objects', api: coreApi('Secret'), selector: releaseLabels(release) } as const;
  const lists = scopes
    .filter((scope) => kindKey(scope) === 'Secret')
    .map(({ namespace }) => ({ ...question, namespace }));
  const findings = [...(await investigate(cluster, catalog, lists)).values()];
  return redactorFor(findings.flatMap(({ objects }) => objects.map(({ object }) => object)));
}
