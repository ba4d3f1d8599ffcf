import { TimeoutError } from '../../errors.ts';
import { stepForInstalledKind } from '../../plan/apply/steps.ts';
import type { Policy, Step } from '../../plan/types.ts';
import { kindKey } from '../../resource/identity.ts';
import type { Session } from '../../session.ts';
import { retry, TRY_AGAIN } from '../../util/retry.ts';

/** Polls, because discovery can't be watched, and watching CRDs needs permissions that the user may not have. */
const POLL_MS = 250;

/** Waits until the server serves the kinds of these steps, and returns the steps with their APIs from discovery. */
export function waitForApis(
  { client, signal, emit }: Session,
  steps: readonly Step[],
  policy: Policy,
): Promise<Step[]> {
  const timeoutSeconds = Math.max(...new Set(steps.map((step) => step.timeoutSeconds)));
  const deadline = Date.now() + timeoutSeconds * 1000;
  return retry({ delayMs: POLL_MS, signal }, async () => {
    signal.throwIfAborted();
    const { kinds } = await client.discover();
    const apis = steps.map(({ api }) => kinds.get(kindKey(api))?.find(({ version }) => version === api.version));
    const absent = steps.find((_, index) => apis[index] === undefined);
    if (!absent) return steps.map((step, index) => stepForInstalledKind(step, apis[index] ?? step.api, policy));
    const kind = `${absent.id.kind} in ${absent.body.apiVersion}`;
    if (Date.now() >= deadline) throw new TimeoutError(`after ${timeoutSeconds}s: the server has no ${kind}`);
    emit({ type: 'warning', message: `Waiting for the server to serve ${kind}.` });
    return TRY_AGAIN;
  });
}
