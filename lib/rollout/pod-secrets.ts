import type { Pod } from '../kinds/containers.ts';
import { referencesOf } from '../kinds/references.ts';
import { ignoring } from '../kube/api-error.ts';
import { coreApi } from '../resource/identity.ts';
import { redactorFor, type Redact } from '../resource/redaction.ts';
import { referenceTo } from '../resource/resource.ts';
import type { Observer } from './observer.ts';

/** A pod can print any Secret that it is given, whether or not that is in the input. */
export async function redactorForPod({ cluster, redact }: Observer, pod: Pod): Promise<Redact> {
  const names = new Set(referencesOf(pod).flatMap((used) => /^Secret\/(.+)/.exec(used)?.[1] ?? []));
  const references = [...names].map((name) => referenceTo(coreApi('Secret'), pod.metadata.namespace ?? '', name));
  const secrets = await Promise.all(references.map((secret) => cluster.get(secret).catch(ignoring(403))));
  const redactUsed = redactorFor(secrets.filter((secret) => secret !== undefined));
  return (text) => redactUsed(redact(text));
}
