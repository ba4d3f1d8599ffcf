import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

/** The body is untyped unless the caller names a type, so that a spec can read any field. */
type ParsedJson = ReturnType<typeof JSON.parse>;

export type Request = <Body = ParsedJson>(
  method: string,
  path: string,
  body?: unknown,
  contentType?: string,
) => Promise<{ status: number; body: Body }>;

export type Credentials = { server: string; ca: string; token: string };

export type Api = {
  request: Request;
  stream: (path: string) => Promise<IncomingMessage>;
  close: () => void;
};

export function connect({ server, ca, token }: Credentials): Api {
  // Close idle sockets before the server does at 90 s, so that a request never uses a socket that is closing.
  const agent = new https.Agent({ ca, keepAlive: true, maxSockets: 32, timeout: 60_000 });

  async function send(method: string, path: string, payload = '', contentType = 'application/json') {
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': contentType,
      'content-length': Buffer.byteLength(payload),
    };
    const outgoing = https.request(server + path, { method, agent, headers });
    // Once the response has begun, it also emits an error if the connection breaks.
    outgoing.on('error', () => {}).end(payload);
    const [response] = await once(outgoing, 'response');
    return response as IncomingMessage;
  }

  return {
    async request(method, path, body, contentType = method === 'PATCH' ? 'application/merge-patch+json' : undefined) {
      const response = await send(method, path, typeof body === 'string' ? body : JSON.stringify(body), contentType);
      const content = await text(response);
      const isJson = content !== '' && response.headers['content-type']?.includes('json');
      return { status: response.statusCode!, body: isJson ? JSON.parse(content) : content };
    },
    stream: (path) => send('GET', path),
    close: () => agent.destroy(),
  };
}
