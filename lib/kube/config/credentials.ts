import { readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { ConnectionOptions } from 'node:tls';
import { type Cluster, newClusters, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { ClusterError, messageOf } from '../../errors.ts';
import type { ContextEntries, UserEntry } from './types.ts';

export interface Credentials {
  readonly tls: ConnectionOptions;
  readonly headers: OutgoingHttpHeaders;
  /** In milliseconds, like `Date.now()`. */
  readonly expiresAt: number;
  /** The values to redact from all messages. */
  readonly secrets: readonly string[];
}

export interface PluginOptions {
  /** How long a non-interactive login plugin may take. */
  readonly seconds: number;
  readonly isStdinTaken: boolean;
  readonly signal: AbortSignal;
}

/** A token or a client certificate from a token file or a login plugin. It may expire. */
export interface IssuedCredentials {
  readonly token?: string;
  readonly certificate?: { readonly cert: string; readonly key: string };
  readonly expiresAt: number;
}

interface StaticCredentials {
  readonly tls: ConnectionOptions;
  readonly authorization: string | undefined;
}

/** How long a token file is cached, as in kubectl. */
const TOKEN_FILE_MS = 60_000;

export async function loadCredentials(entries: ContextEntries, options: PluginOptions): Promise<Credentials> {
  try {
    const fromConfig = staticCredentials(entries);
    const { token, certificate, expiresAt } = await issueCredentials(entries, fromConfig, options);
    const authorization = (token ? `Bearer ${token}` : fromConfig.authorization)?.trim();
    // Node would reject the header with an error that quotes it.
    if (/[^ -~]/.test(authorization ?? '')) throw new Error('its token has a line break or another invalid character.');
    const secrets = [authorization?.replace(/^\w+ /, ''), entries.user.password].filter(Boolean).map(String);
    const headers = { ...(authorization && { authorization }), ...impersonationHeaders(entries.user) };
    return { tls: { ...fromConfig.tls, ...certificate }, headers, expiresAt, secrets };
  } catch (error) {
    throw new ClusterError(`Can't get credentials for the context ${entries.context}: ${explainError(error)}`);
  }
}

function explainError(error: unknown): string {
  // Users sometimes paste a key or a token into the field for its file's path. The error would quote it.
  const isContent = /\n|[\w+/.-]{200}/.test((error as NodeJS.ErrnoException).path ?? '');
  return isContent ? "the kubeconfig has a file's content where its path belongs." : messageOf(error);
}

/**
 * Reads the credentials that the kubeconfig contains, or whose files it names. This uses only client-node's parsers,
 * because importing its KubeConfig class loads all of its API clients, which takes longer than a small deploy.
 */
function staticCredentials(entries: ContextEntries): StaticCredentials {
  const [cluster] = newClusters([{ name: 'cluster', cluster: entries.cluster }]) as [Cluster];
  const [user] = newUsers([{ name: 'user', user: entries.user }]) as [User];
  const ca = readFileOrData(cluster.caFile, cluster.caData);
  const tls = {
    ca,
    // Like kubectl, trust each certificate of the kubeconfig's authority, even one that is not a root.
    allowPartialTrustChain: ca !== undefined,
    cert: readFileOrData(user.certFile, user.certData),
    key: readFileOrData(user.keyFile, user.keyData),
    rejectUnauthorized: !cluster.skipTLSVerify,
    ...(cluster.tlsServerName && { servername: String(cluster.tlsServerName) }),
  };
  if (user.username) {
    return { tls, authorization: `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}` };
  }
  // An id-token is never renewed, because the rotated refresh-token would have to be saved to the kubeconfig.
  const token = user.token || entries.user['auth-provider']?.config?.['id-token'];
  return { tls, authorization: token ? `Bearer ${token}` : undefined };
}

function readFileOrData(path: string | undefined, base64: string | undefined): Buffer | undefined {
  if (path) return readFileSync(path);
  return base64 ? Buffer.from(base64, 'base64') : undefined;
}

/**
 * Reads the token file, or runs the login plugin. As in kubectl, a token file overrides a token, and a plugin runs only
 * if the user has no other credentials.
 */
async function issueCredentials(
  { cluster, user }: ContextEntries,
  { tls, authorization }: StaticCredentials,
  options: PluginOptions,
): Promise<IssuedCredentials> {
  if (user.tokenFile) {
    return { token: readFileSync(user.tokenFile, 'utf8').trim(), expiresAt: Date.now() + TOKEN_FILE_MS };
  }
  if (!user.exec || authorization || tls.cert) return { expiresAt: Infinity };
  const { runPlugin } = await import('./exec-plugin.ts');
  return runPlugin(user.exec, { ...cluster, 'certificate-authority-data': tls.ca?.toString('base64') }, options);
}

function impersonationHeaders(user: UserEntry): OutgoingHttpHeaders {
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
    if (!value) continue;
    const values = [value].flat().map(String);
    if (values.some((text) => /\p{Cc}/u.test(text))) {
      throw new Error(`the ${name} that it impersonates has a line break or another control character.`);
    }
    // Node sends one byte for each character, and the server reads UTF-8.
    headers[`impersonate-${name}`] = values.map((text) => Buffer.from(text).toString('latin1'));
  }
  return headers;
}

function percentEncoded(text: string): string {
  return Buffer.from(text).toString('hex').replaceAll(/../g, '%$&');
}
