import type { ReconcileOptions } from '../commands/options.ts';
import { policyFrom } from '../commands/resolve-options.ts';
import { loadManifests } from '../input/load.ts';
import { HeadStart, type Opening } from '../observe/prefetch.ts';
import { withSelectorLabels } from '../plan/desired/scope.ts';
import type { Policy } from '../plan/types.ts';
import type { Manifest } from '../resource/resource.ts';
import type { Session } from '../session.ts';
import { connected } from './connect.ts';
import { unsealAll } from './decrypt.ts';

/** One input and one cluster. */
export interface ReleaseSession extends Session {
  /** By this machine's clock. */
  readonly startedAt: number;
  readonly policy: Policy;
  /** A Secret among them is still sealed if its key was not found. */
  readonly manifests: readonly Manifest[];
  readonly open: () => Promise<Opening>;
}

/** Connects, reads the input, and disconnects after `work`. No event shows a value of the input's Secrets. */
export async function inSession<Result>(
  options: ReconcileOptions,
  work: (session: ReleaseSession) => Promise<Result>,
): Promise<Result> {
  const startedAt = Date.now();
  options.onEvent?.({ type: 'stage', stage: 'configure' });
  const policy = policyFrom(options);
  return connected(options, policy.release.name, async (session) => {
    const { client, emit, addSecrets } = session;
    const headStart = new HeadStart(client, policy);
    emit({ type: 'stage', stage: 'render' });
    const warn = (message: string): void => emit({ type: 'warning', message });
    const loaded = policy.mode === 'teardown' ? [] : await loadManifests(options, warn);
    headStart.expect(loaded);
    const labelled = loaded.map((manifest) => withSelectorLabels(manifest, policy));
    const manifests = policy.mode === 'deploy' ? await unsealAll(client, options.namespace, labelled) : labelled;
    addSecrets(manifests.map(({ body }) => body));
    emit({ type: 'stage', stage: 'observe', objects: manifests.length });
    return work({ ...session, startedAt, policy, manifests, open: () => headStart.open() });
  });
}
