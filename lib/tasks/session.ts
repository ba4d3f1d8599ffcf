import type { Connection } from '../execute/run.ts';
import { loadManifests } from '../manifest/load.ts';
import type { Policy } from '../plan/plan.ts';
import { withSelectorLabels } from '../plan/reach.ts';
import { readStanding, type Standing } from '../release/standing.ts';
import type { Manifest } from '../resource/resource.ts';
import { connected } from './connection.ts';
import type { ReconcileOptions } from './options.ts';
import { policyFrom } from './policy.ts';
import { unsealAll } from './secrets.ts';

/** One input and one cluster. */
export interface Session extends Connection {
  readonly policy: Policy;
  /** A Secret among them is still sealed if its key was not found. */
  readonly manifests: readonly Manifest[];
  readonly readStanding: () => Promise<Standing>;
}

/** Input from a pipe can take minutes to come. */
const HEAD_START_MS = 3000;

/** Connects, reads the input, and disconnects after `work`. No event shows a value of the input's Secrets. */
export async function inSession<Result>(
  options: ReconcileOptions,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  options.onEvent?.({ type: 'stage', stage: 'configure' });
  const policy = policyFrom(options);
  return connected(options, policy.release.name, async (connection) => {
    const { cluster, emit, keepSecret } = connection;
    const standing = withHeadStart(() => readStanding(cluster, policy.release));
    emit({ type: 'stage', stage: 'render' });
    const warn = (message: string): void => emit({ type: 'warning', message });
    const loaded = policy.mode === 'teardown' ? [] : await loadManifests(options, warn);
    const labelled = loaded.map((manifest) => withSelectorLabels(manifest, policy));
    const manifests = policy.mode === 'deploy' ? await unsealAll(cluster, options.namespace, labelled) : labelled;
    keepSecret(manifests.map(({ body }) => body));
    emit({ type: 'stage', stage: 'observe', objects: manifests.length });
    return work({ ...connection, policy, manifests, readStanding: standing });
  });
}

/** Starts the first read now, so that the cluster answers while the input is parsed. */
function withHeadStart<Result>(read: () => Promise<Result>): () => Promise<Result> {
  const early = [read()];
  const expiry = Date.now() + HEAD_START_MS;
  // Its failure is for whoever asks for it. If nobody does, the input had an error of its own.
  early[0]?.catch(() => {});
  return () => (Date.now() < expiry ? early.pop() : undefined) ?? read();
}
