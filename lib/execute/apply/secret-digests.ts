import { exposedSecrets } from '../../plan/apply/secrets.ts';
import type { Plan } from '../../plan/types.ts';
import { nameOf } from '../../resource/identity.ts';
import { DIGEST_ANNOTATION } from '../../resource/ownership-marks.ts';
import { setbackFrom } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { Run } from '../context.ts';

/** Migrates the digests that davit 0.2 put on Secrets. Only that annotation changes, so it is not reported as an update. */
export async function replaceExposingDigests(run: Run, plan: Plan): Promise<void> {
  await mapConcurrently(exposedSecrets(plan), async ({ secret, digest }) => {
    try {
      run.checkMayWrite();
      const metadata = { uid: secret.object.metadata.uid, annotations: { [DIGEST_ANNOTATION]: digest } };
      await run.cluster.patch(secret, { metadata });
    } catch (error) {
      const { detail } = setbackFrom(error, run);
      run.emit({ type: 'warning', message: `${nameOf(secret.id)} still has a digest of its values: ${detail}` });
    }
  });
}
