import { unescape } from 'node:querystring';

export interface Address {
  readonly host: string;
  readonly port: number;
}

const DEFAULT_PORTS: Readonly<Record<string, number>> = { 'http:': 80, 'https:': 443 };
const SOCKS_PORT = 1080;

export function addressOf({ hostname, port, protocol }: URL): Address {
  return { host: hostname.replace(/^\[(.*)\]$/, '$1'), port: Number(port || (DEFAULT_PORTS[protocol] ?? SOCKS_PORT)) };
}

export function userinfoOf({ username, password }: URL): { username: string; password: string } {
  // Unlike decodeURIComponent, this lets a stray % stand.
  return { username: unescape(username), password: unescape(password) };
}

/** What follows `Basic` in a header, if the URL has a user. */
export function basicCredentialsIn(url: URL): string | undefined {
  const { username, password } = userinfoOf(url);
  return username || password ? Buffer.from(`${username}:${password}`).toString('base64') : undefined;
}
