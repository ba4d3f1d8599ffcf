import { existsSync, statSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
// Imported on its own, so that the bundle can leave out the rest of the package.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { ClusterError, InputError, messageOf } from '../errors.ts';

export interface Credentials {
  readonly tls: ConnectionOptions;
  readonly headers: OutgoingHttpHeaders;
}

export interface Endpoint {
  readonly server: URL;
  /** May run a login plugin, so call it sparingly. */
  readonly credentials: () => Promise<Credentials>;
}

const IN_CLUSTER = 'in-cluster';

/** Where a context's API server is, and how to sign in to it. `paths` is in the format of `$KUBECONFIG`. */
export function endpointOf(context: string, paths: string | undefined = process.env.KUBECONFIG): Endpoint {
  const config = configFor(context, paths || join(homedir(), '.kube', 'config'));
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new InputError(`The context ${context} names a cluster that the kubeconfig doesn't define.`);
  if (!cluster.server.startsWith('https://') || !URL.canParse(cluster.server)) {
    throw new InputError(`The server of the context ${context} must be an https:// URL.`);
  }
  if (cluster.proxyUrl) throw new InputError(`The context ${context} has a proxy-url, which davit does not support.`);
  return { server: new URL(cluster.server), credentials: () => credentialsOf(config, context) };
}

function configFor(context: string, paths: string): KubeConfig {
  const files = paths.split(delimiter).filter((path) => existsSync(path) && statSync(path).size > 0);
  const configs = files.map(readConfig);
  const merged = new KubeConfig();
  // A lookup finds the first entry of a name, which is also how kubectl merges files.
  merged.loadFromOptions({
    clusters: configs.flatMap(({ clusters }) => clusters),
    users: configs.flatMap(({ users }) => users),
    contexts: configs.flatMap(({ contexts }) => contexts),
    currentContext: context,
  });
  if (merged.getContextObject(context)) return merged;
  if (context === IN_CLUSTER && process.env.KUBERNETES_SERVICE_HOST) {
    merged.loadFromCluster();
    return merged;
  }
  if (files.length === 0) throw new InputError(`There is no kubeconfig at ${paths}. Point KUBECONFIG at one.`);
  const names = merged.contexts.map(({ name }) => name).join(', ') || 'none';
  throw new InputError(`The kubeconfig has no context called ${context}. It has: ${names}.`);
}

function readConfig(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(path);
    return config;
  } catch (error) {
    // A syntax error's message quotes the file, tokens and all.
    const line = (error as { mark?: { line: number } }).mark?.line;
    const problem = line === undefined ? `: ${messageOf(error)}` : `:${line + 1}: invalid YAML`;
    throw new InputError(`${path}${problem}. Repair this kubeconfig, or leave it out of KUBECONFIG.`);
  }
}

async function credentialsOf(config: KubeConfig, context: string): Promise<Credentials> {
  const options: RequestOptions = {};
  try {
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    // A JSON error's message quotes what the plugin printed, which may be a token.
    const reason = error instanceof SyntaxError ? 'its login plugin did not print JSON' : messageOf(error).trim();
    throw new ClusterError(`Can't get credentials for the context ${context}: ${reason}`);
  }
  const { ca, cert, key, servername, rejectUnauthorized = true, auth } = options;
  const basic = auth ? { authorization: `Basic ${Buffer.from(auth).toString('base64')}` } : {};
  return {
    tls: { ca, cert, key, rejectUnauthorized, ...(servername && { servername }) },
    headers: { ...(options.headers as OutgoingHttpHeaders | undefined), ...basic },
  };
}
