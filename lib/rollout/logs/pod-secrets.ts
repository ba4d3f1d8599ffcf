import { ClusterError } from '../../errors.ts';
import type { Pod } from '../../kinds/pods/containers.ts';
import { referencesOf } from '../../kinds/references.ts';
import { hasStatus } from '../../kube/api-error.ts';
import { coreApi } from '../../resource/identity.ts';
import type { Redact } from '../../redaction/redactor.ts';
import { referenceTo } from '../../resource/resource.ts';
import type { Observer } from '../observer.ts';

/** Only the kubelet uses the Secrets in these fields. No container sees them. */
const KUBELET_FIELDS = ['imagePullSecrets', 'nodePublishSecretRef'];

/**
 * Adds the Secrets that a pod uses to the redactor, because the pod can print them even if they are not in the input.
 * Throws if reading one is forbidden. The pod's output must then not be shown.
 */
export async function redactorForPod({ client, redact, addSecrets }: Observer, pod: Pod): Promise<Redact> {
  const references = referencesOf(pod).filter(({ kind }) => kind === 'Secret');
  const read = async (name: string): Promise<void> => {
    try {
      const secret = await client.get(referenceTo(coreApi('Secret'), pod.metadata.namespace ?? '', name));
      if (secret) addSecrets([secret]);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      if (references.every((each) => each.name !== name || KUBELET_FIELDS.includes(each.field))) return;
      throw new ClusterError(
        `they may hold the values of Secret/${name}. To hide those, davit needs the right to get secrets.`,
      );
    }
  };
  await Promise.all([...new Set(references.map(({ name }) => name))].map(read));
  return redact;
}
