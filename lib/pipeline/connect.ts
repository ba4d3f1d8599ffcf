import { Client } from '../kube/client.ts';
import type { Endpoint } from '../kube/config/endpoint.ts';
import { endpointOf } from '../kube/config/kubeconfig.ts';
import { DiscoveryCache } from '../kube/discovery.ts';
import { Transport } from '../kube/http/transport.ts';
import type { RunResult } from '../redaction/output.ts';
import type { Reporting, Session } from '../session.ts';
import { type ReportingOptions, withReporting } from './reporting.ts';

export interface ConnectOptions {
  readonly namespace: string;
  readonly context: string;
  readonly kubeconfig?: string;
}

/** Finds the context's server and credentials in the kubeconfig, and tells the user which server that is. */
export function findEndpoint(
  { namespace, context, kubeconfig }: ConnectOptions,
  { emit, signal }: Reporting,
): Endpoint {
  const endpoint = endpointOf(context, kubeconfig);
  emit({ type: 'connected', context, server: endpoint.server.origin, namespace });
  signal.throwIfAborted();
  return endpoint;
}

/**
 * Makes the client of one cluster. Its first request opens the connection. Any number of releases can share it, and
 * all their requests go through its one queue. The caller closes it.
 */
export function connect(
  endpoint: Endpoint,
  { warn, signal }: Reporting,
  { isStdinTaken = false, isShared = false } = {},
): Client {
  return new Client(
    new Transport(endpoint, warn, { signal, isStdinTaken }),
    undefined,
    isShared ? new DiscoveryCache() : undefined,
  );
}

/** Connects, runs `work`, and disconnects. This is for the commands that have no input to load. */
export function withSession<Result extends RunResult>(
  options: ConnectOptions & ReportingOptions,
  release: string,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  return withReporting(options, release, async (reporting) => {
    const client = connect(findEndpoint(options, reporting), reporting);
    return work({ ...reporting, client }).finally(() => client.transport.close());
  });
}
