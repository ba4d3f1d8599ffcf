import { GuardError, inputErrorAt } from '../errors.ts';
import { Client } from '../kube/client.ts';
import type { Endpoint } from '../kube/config/endpoint.ts';
import { contextsFor, endpointIn, isSameServer, type Kubeconfig } from '../kube/config/kubeconfig.ts';
import { readNamespace } from '../observe/release-state.ts';
import { connect } from '../pipeline/connect.ts';
import type { Reporting } from '../session.ts';
import { summarizeNames } from '../util/text.ts';
import type { Project } from './file.ts';

/** A cluster of the project, and the one connection that all its targets share. */
export interface Cluster {
  readonly name: string;
  readonly client: Client;
  /** Resolves once the cluster has answered, and is the one that the file pins. It is the uid of kube-system, or else the address. */
  readonly identity: Promise<string>;
  readonly isPinned: boolean;
}

/** A cluster's context in the kubeconfig. */
export interface ClusterAddress {
  readonly context: string;
  readonly endpoint: Endpoint;
}

/** Finds the context of a cluster, and checks it against the address that the file pins. */
export function addressOf(project: Project, name: string, kubeconfig: Kubeconfig): ClusterAddress {
  const { context: given, server } = project.clusters[name] ?? {};
  const refuse = (message: string): never => {
    throw inputErrorAt(`${project.path}:${project.lineOf(['clusters', name, 'server'])}`, message);
  };
  const context = given ?? (server === undefined ? name : contextFor(name, server, kubeconfig, refuse));
  const endpoint = endpointIn(kubeconfig, context);
  const actual = endpoint.server.origin + endpoint.server.pathname;
  if (server !== undefined && !isSameServer(server, actual))
    refuse(
      `the cluster ${name} is at ${server}, but your context ${context} points at ${actual}. Nothing was sent to it.`,
    );
  return { context, endpoint };
}

export function connectTo(
  project: Project,
  name: string,
  { context, endpoint }: ClusterAddress,
  reporting: Reporting,
  isStdinTaken: boolean,
): Cluster {
  const { id } = project.clusters[name] ?? {};
  const client = connect(
    endpoint,
    { ...reporting, warn: (message) => reporting.warn(`[${name}] ${message}`) },
    { isStdinTaken, isShared: true },
  );
  const identify = async (): Promise<string> => {
    const found = await readNamespace(client, 'kube-system');
    const uid = typeof found === 'string' ? undefined : found.metadata.uid;
    if (id === undefined || id === uid) return uid ?? client.transport.server;
    const problem =
      uid === undefined
        ? `the context ${context} may not read that Namespace`
        : `at the context ${context}, that Namespace has the uid ${uid}`;
    throw new GuardError([
      {
        file: project.path,
        line: project.lineOf(['clusters', name, 'id']),
        message: `the cluster ${name} is pinned by the uid of kube-system, and ${problem}.`,
      },
    ]);
  };
  const identity = identify();
  // It is awaited later. Until then, a failure must not count as an unhandled rejection.
  identity.catch(() => {});
  return { name, client, identity, isPinned: id !== undefined };
}

function contextFor(name: string, server: string, kubeconfig: Kubeconfig, refuse: (message: string) => never): string {
  const contexts = contextsFor(kubeconfig, server);
  const [first] = contexts;
  if (first === undefined)
    return refuse(`the cluster ${name} is at ${server}, and your kubeconfig has no context for that address.`);
  if (contexts.every(({ user }) => user === first.user)) return first.name;
  // The users may have very different rights, so davit doesn't guess.
  const names = contexts.map((context) => context.name);
  if (names.includes(name)) return name;
  return refuse(
    `several contexts with different users point at ${server}: ${summarizeNames(names, 8)}. Call the right one ${name}, or set context.`,
  );
}
