import { exposedSecrets } from '../../plan/apply/secrets.ts';
import type { Plan } from '../../plan/types.ts';
import { nameOf } from '../../resource/identity.ts';
import { DIGEST_ANNOTATION } from '../../resource/ownership-marks.ts';
import { failureFrom } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { ExecutionContext } from '../context.ts';

/**
 * Replaces the digest annotation that davit 0.2 put on Secrets, which was computed from their values. Nothing else
 * changes, so this is not reported as an update.
 */
export async function replaceExposingDigests(context: ExecutionContext, plan: Plan): Promise<void> {
  await mapConcurrently(exposedSecrets(plan), async ({ secret, digest }) => {
    try {
      context.checkMayWrite();
      const metadata = { uid: secret.object.metadata.uid, annotations: { [DIGEST_ANNOTATION]: digest } };
      await context.client.patch(secret, { metadata });
    } catch (error) {
      const { detail } = failureFrom(error, context);
      context.emit({ type: 'warning', message: `${nameOf(secret.id)} still has a digest of its values: ${detail}` });
    }
  });
}
