import type { Connection } from '../execute/run.ts';
import { loadManifests } from '../manifest/load.ts';
import type { Policy } from '../plan/plan.ts';
import { withSelectorLabels } from '../plan/reach.ts';
import type { Manifest } from '../resource/resource.ts';
import { connected } from './connection.ts';
import { HeadStart, type Opening } from './head-start.ts';
import type { ReconcileOptions } from './options.ts';
import { policyFrom } from './policy.ts';
import { unsealAll } from './secrets.ts';

/** One input and one cluster. */
export interface Session extends Connection {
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
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const startedAt = Date.now();
  options.onEvent?.({ type: 'stage', stage: 'configure' });
  const policy = policyFrom(options);
  return connected(options, policy.release.name, async (connection) => {
    const { cluster, emit, keepSecret } = connection;
    const headStart = new HeadStart(cluster, policy);
    emit({ type: 'stage', stage: 'render' });
    const warn = (message: string): void => emit({ type: 'warning', message });
    const loaded = policy.mode === 'teardown' ? [] : await loadManifests(options, warn);
    headStart.expect(loaded);
    const labelled = loaded.map((manifest) => withSelectorLabels(manifest, policy));
    const manifests = policy.mode === 'deploy' ? await unsealAll(cluster, options.namespace, labelled) : labelled;
    keepSecret(manifests.map(({ body }) => body));
    emit({ type: 'stage', stage: 'observe', objects: manifests.length });
    return work({ ...connection, startedAt, policy, manifests, open: () => headStart.open() });
  });
}
