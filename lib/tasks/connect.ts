import type { DavitEvent, Emit } from '../events.ts';
import type { Connection } from '../execute/run.ts';
import { Cluster } from '../kube/cluster.ts';
import { endpointOf } from '../kube/kubeconfig.ts';
import { Transport } from '../kube/transport.ts';
import type { ReleaseId } from '../resource/marks.ts';
import { redactorFor, type Redact } from '../resource/redaction.ts';
import type { Manifest } from '../resource/resource.ts';
import type { ReleaseOptions } from './options.ts';

/** Connects to the context's cluster. No event of the connection shows a value of the manifests' Secrets. */
export function connect(options: ReleaseOptions, release: ReleaseId, manifests: readonly Manifest[]): Connection {
  const { context, kubeconfig, onEvent, signal = new AbortController().signal } = options;
  const redact = redactorFor(manifests.map(({ body }) => body));
  const warnings = new Set<string>();
  const emit: Emit = (event) => {
    // The server repeats a warning for the dry run, the write and every object of the kind.
    if (event.type === 'warning' && warnings.size === warnings.add(event.message).size) return;
    onEvent?.(redacted(event, redact));
  };
  const endpoint = endpointOf(context, kubeconfig);
  const warn = (message: string): void => emit({ type: 'warning', message: `The server warns: ${redact(message)}` });
  emit({
    type: 'connected',
    context,
    server: endpoint.server.origin,
    namespace: release.namespace,
    release: release.name,
  });
  return { cluster: new Cluster(new Transport(endpoint, warn)), emit, redact, signal };
}

function redacted(event: DavitEvent, redact: Redact): DavitEvent {
  if (event.type === 'log') return { ...event, line: redact(event.line) };
  return 'detail' in event ? { ...event, detail: redact(event.detail) } : event;
}
