import { InputError } from '../../errors.ts';
import { loadCredentials, type Credentials, type PluginOptions } from './credentials.ts';
import type { ContextEntries } from './types.ts';
import { proxyFor } from '../http/proxy-env.ts';

export interface Endpoint {
  /** The server's URL. Its path, if it has one, is prepended to the path of every request. */
  readonly server: URL;
  readonly proxy: URL | undefined;
  /** Loads the credentials. This may run a login plugin, so cache the result. */
  readonly credentials: (options: PluginOptions) => Promise<Credentials>;
}

export function endpointFrom(entries: ContextEntries): Endpoint {
  const problem = findProblem(entries);
  if (problem) throw new InputError(`The context ${entries.context} ${problem}.`);
  const server = new URL(serverOf(entries));
  const proxy = proxyFor(server, entries.cluster['proxy-url'], process.env);
  return { server, proxy, credentials: (options) => loadCredentials(entries, options) };
}

function serverOf({ cluster }: ContextEntries): string {
  const server = String(cluster.server ?? '');
  return server.includes('://') ? server : `https://${server}`;
}

function findProblem(entries: ContextEntries): string | undefined {
  const { cluster, user } = entries;
  const address = serverOf(entries);
  if (!/^https:/i.test(address) || !URL.canParse(address)) return 'must have an https:// URL as its server';
  const hasCa = cluster['certificate-authority'] || cluster['certificate-authority-data'];
  if (hasCa && cluster['insecure-skip-tls-verify']) {
    return 'has both a certificate authority and insecure-skip-tls-verify. Remove one';
  }
  if (user.token && user.username) return 'has both a token and a username. Remove one';
  if (!user.as && (user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length)) {
    return 'sets as-uid, as-groups or as-user-extra without "as". Set "as" to the user to impersonate';
  }
  const provider = user['auth-provider'];
  if (provider && provider.name !== 'oidc') {
    return `uses the auth-provider ${provider.name}, which neither davit nor kubectl supports. Configure a login plugin under exec`;
  }
  return undefined;
}
