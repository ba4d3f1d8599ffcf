import type { DavitEvent, Emit } from '../events.ts';
import type { Connection } from '../execute/run.ts';
import { Cluster } from '../kube/cluster.ts';
import { endpointOf } from '../kube/kubeconfig.ts';
import { Transport } from '../kube/transport.ts';
import { loadManifests } from '../manifest/load.ts';
import type { Policy } from '../plan/plan.ts';
import { withSelectorLabels } from '../plan/reach.ts';
import { redactorFor, type Redact } from '../resource/redaction.ts';
import type { Manifest } from '../resource/resource.ts';
import type { RunOptions } from './options.ts';
import { policyFrom } from './policy.ts';
import { unsealAll } from './secrets.ts';

/** One input and one cluster. */
export interface Session extends Connection {
  readonly policy: Policy;
  /** A Secret among them is still sealed if its key was not found. */
  readonly manifests: readonly Manifest[];
}

/** Reads the input, connects, and disconnects after `work`. No event shows a value of the input's Secrets. */
export async function inSession<Result>(
  options: RunOptions,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const { context, kubeconfig, onEvent, signal = new AbortController().signal } = options;
  const policy = policyFrom(options);
  let redact: Redact = (text) => text;
  const emit = withoutRepeatedWarnings((event) => onEvent?.(redacted(event, redact)));
  const warn = (message: string): void => emit({ type: 'warning', message });
  const loaded = policy.mode === 'teardown' ? [] : await loadManifests(options, warn);

  const endpoint = endpointOf(context, kubeconfig);
  const { namespace, name: release } = policy.release;
  emit({ type: 'connected', context, server: endpoint.server.origin, namespace, release });
  const cluster = new Cluster(new Transport(endpoint, (message) => warn(`The server warns: ${redact(message)}`)));
  try {
    const labelled = loaded.map((manifest) => withSelectorLabels(manifest, policy));
    const manifests = policy.mode === 'deploy' ? await unsealAll(cluster, namespace, labelled) : labelled;
    redact = redactorFor(manifests.map(({ body }) => body));
    return await work({ cluster, emit, redact, signal, policy, manifests });
  } finally {
    cluster.transport.close();
  }
}

/** The server repeats a warning for the dry run, the write and every object of the kind. */
function withoutRepeatedWarnings(emit: Emit): Emit {
  const seen = new Set<string>();
  return (event) => {
    if (event.type === 'warning' && seen.has(event.message)) return;
    if (event.type === 'warning') seen.add(event.message);
    emit(event);
  };
}

function redacted(event: DavitEvent, redact: Redact): DavitEvent {
  if (event.type === 'log') return { ...event, line: redact(event.line) };
  return 'detail' in event ? { ...event, detail: redact(event.detail) } : event;
}
