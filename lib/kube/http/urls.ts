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
  // Unlike decodeURIComponent, this tolerates a stray %.
  return { username: unescape(username), password: unescape(password) };
}

/** Returns the URL's username and password encoded for Basic authentication, or undefined if it has neither. */
export function basicCredentialsOf(url: URL): string | undefined {
  const { username, password } = userinfoOf(url);
  return username || password ? Buffer.from(`${username}:${password}`).toString('base64') : undefined;
}
