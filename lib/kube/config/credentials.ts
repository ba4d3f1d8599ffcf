import { readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import { ClusterError, messageOf } from '../../errors.ts';
import type { Access, UserEntry } from './types.ts';

export interface Credentials {
  readonly tls: ConnectionOptions;
  readonly headers: OutgoingHttpHeaders;
  /** In milliseconds, like `Date.now()`. */
  readonly expiresAt: number;
  /** What no message may show. */
  readonly secrets: readonly string[];
}

export interface PluginTerms {
  /** How long a login plugin may take, unless someone is there to answer it. */
  readonly seconds: number;
  readonly isStdinTaken: boolean;
  readonly signal: AbortSignal;
}

/** A token or a client certificate that will have to be fetched again. */
export interface Grant {
  readonly token?: string;
  readonly certificate?: { readonly cert: string; readonly key: string };
  readonly expiresAt: number;
}

/** As often as kubectl reads it. */
const TOKEN_FILE_MS = 60_000;

export async function credentialsOf(access: Access, terms: PluginTerms): Promise<Credentials> {
  try {
    const { tls, authorization: written } = await writtenCredentials(access);
    const { token, certificate, expiresAt } = await grantFor(access, { tls, authorization: written }, terms);
    const authorization = (token ? `Bearer ${token}` : written)?.trim();
    // Node would refuse the header, and quote it.
    if (/[^ -~]/.test(authorization ?? '')) throw new Error('its token has a line break or another stray character.');
    const secrets = [authorization?.replace(/^\w+ /, ''), access.user.password].filter(Boolean).map(String);
    const headers = { ...(authorization && { authorization }), ...impersonation(access.user) };
    return { tls: { ...tls, ...certificate }, headers, expiresAt, secrets };
  } catch (error) {
    throw new ClusterError(`Can't get credentials for the context ${access.context}: ${explain(error)}`);
  }
}

function explain(error: unknown): string {
  // A key or a token is easily pasted into the field that is meant for the path of its file.
  const isContent = /\n|[\w+/.-]{200}/.test((error as NodeJS.ErrnoException).path ?? '');
  return isContent ? "the kubeconfig has a file's content where its path belongs." : messageOf(error);
}

interface Written {
  readonly tls: ConnectionOptions;
  readonly authorization: string | undefined;
}

/** What the kubeconfig itself holds, or names the files of. */
async function writtenCredentials({ cluster, user }: Access): Promise<Written> {
  const name = 'chosen';
  const idToken = user['auth-provider']?.config?.['id-token'];
  const config = new KubeConfig();
  // client-node would start a plugin for every call, and renew an id-token without saving the rotated refresh-token.
  const plainUser = { ...user, token: user.token || idToken, exec: undefined, 'auth-provider': undefined };
  config.loadFromOptions({
    clusters: newClusters([{ name, cluster: { ...cluster, 'proxy-url': undefined } }]),
    users: newUsers([{ name, user: plainUser }]),
    contexts: [{ name, cluster: name, user: name }],
    currentContext: name,
  });
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const { ca, cert, key, servername, rejectUnauthorized = true, auth, headers } = options;
  const bearer = (headers as { Authorization?: string } | undefined)?.Authorization;
  return {
    // Like kubectl, trust each certificate of the kubeconfig's authority, even one that is not a root.
    tls: { ca, allowPartialTrustChain: Boolean(ca), cert, key, rejectUnauthorized, ...(servername && { servername }) },
    authorization: auth ? `Basic ${Buffer.from(auth).toString('base64')}` : bearer,
  };
}

/** As in kubectl, a token file beats a token, and a plugin runs only where there is nothing else. */
async function grantFor(
  { cluster, user }: Access,
  { tls, authorization }: Written,
  terms: PluginTerms,
): Promise<Grant> {
  if (user.tokenFile) {
    return { token: readFileSync(user.tokenFile, 'utf8').trim(), expiresAt: Date.now() + TOKEN_FILE_MS };
  }
  if (!user.exec || authorization || tls.cert) return { expiresAt: Infinity };
  const { runPlugin } = await import('./exec-plugin.ts');
  return runPlugin(user.exec, { ...cluster, 'certificate-authority-data': tls.ca?.toString('base64') }, terms);
}

function impersonation(user: UserEntry): OutgoingHttpHeaders {
  const escape = (key: string): string => key.replaceAll(/[^\w.-]+/g, percentEncoded);
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const fields = {
    user: user.as,
    uid: user['as-uid'],
    group: user['as-groups'],
    ...Object.fromEntries(extras.map(([key, values]) => [`extra-${escape(key)}`, values])),
  };
  const headers: OutgoingHttpHeaders = {};
  for (const [name, value] of Object.entries(fields)) {
    // Node sends a byte for each character, and the server reads UTF-8.
    if (value) headers[`impersonate-${name}`] = [value].flat().map((text) => Buffer.from(`${text}`).toString('latin1'));
  }
  return headers;
}

function percentEncoded(text: string): string {
  return Buffer.from(text).toString('hex').replaceAll(/../g, '%$&');
}
