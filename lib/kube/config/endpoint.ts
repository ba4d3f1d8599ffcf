import { InputError } from '../../errors.ts';
import { credentialsOf, type Credentials, type PluginTerms } from './credentials.ts';
import type { Access } from './types.ts';
import { proxyFor } from '../http/proxy-env.ts';

export interface Endpoint {
  /** Its path, if any, goes before that of every request. */
  readonly server: URL;
  readonly proxy: URL | undefined;
  /** May run a login plugin, so call it sparingly. */
  readonly credentials: (terms: PluginTerms) => Promise<Credentials>;
}

export function endpointFrom(access: Access): Endpoint {
  const mistake = mistakeIn(access);
  if (mistake) throw new InputError(`The context ${access.context} ${mistake}.`);
  const server = new URL(serverOf(access));
  const proxy = proxyFor(server, access.cluster['proxy-url'], process.env);
  return { server, proxy, credentials: (terms) => credentialsOf(access, terms) };
}

function serverOf({ cluster }: Access): string {
  const server = String(cluster.server ?? '');
  return server.includes('://') ? server : `https://${server}`;
}

function mistakeIn(access: Access): string | undefined {
  const { cluster, user } = access;
  const address = serverOf(access);
  if (!/^https:/i.test(address) || !URL.canParse(address)) return 'must have an https:// URL as its server';
  const hasAuthority = cluster['certificate-authority'] || cluster['certificate-authority-data'];
  if (hasAuthority && cluster['insecure-skip-tls-verify']) {
    return 'has both a certificate authority and insecure-skip-tls-verify. Remove one';
  }
  if (user.token && user.username) return 'has both a token and a username. Remove one';
  if (!user.as && (user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length)) {
    return 'impersonates nobody: as-uid, as-groups and as-user-extra need "as"';
  }
  const provider = user['auth-provider'];
  if (provider && provider.name !== 'oidc') {
    return `uses the auth-provider ${provider.name}, which kubectl has dropped too. Use a login plugin under exec`;
  }
  return undefined;
}
