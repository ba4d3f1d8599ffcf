import { constants } from 'node:buffer';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { gunzipSync } from 'node:zlib';
import { ClusterError } from '../../errors.ts';
import { isFields } from '../../resource/object.ts';
import { ApiError, type Status } from '../api-error.ts';
import type { Answer } from './channel.ts';

type Redact = (text: string) => string;

export async function jsonIn(answer: Answer): Promise<unknown> {
  const text = await textIn(answer);
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the text, which may be a Secret.
    if (answer.headers['content-type']?.includes('json')) throw new Error('the answer was cut short');
    throw new ClusterError("The answer is not JSON. Check that the kubeconfig's server is an API server.");
  }
}

/** Yields a body's text as it arrives, and throws if it breaks off. */
export async function* chunksOf(body: Readable): AsyncGenerator<string> {
  yield* body.setEncoding('utf8') as AsyncIterable<string>;
  checkWhole(body);
}

export async function refusalIn(answer: Answer, redact: Redact): Promise<ApiError> {
  const { status } = answer;
  const text = await textIn(answer);
  if (status === 401) return new ApiError(401, { message: "The cluster does not accept the context's credentials." });
  return new ApiError(status, statusIn(text, redact), retryAfterMs(answer));
}

export function warningsIn({ headers: { warning = '' } }: Answer): string[] {
  const quoted = [...warning.matchAll(/299 - "((?:[^"\\]|\\.)*)"/g)];
  return quoted.map(([, text = '']) => text.replaceAll(/\\(.)/g, '$1'));
}

/** The server's clock. Should a gateway drop it, this machine's is better than none: a lock's age is told by it. */
export function dateOf({ headers }: Answer): number {
  return Date.parse(headers.date ?? '') || Date.now();
}

/** The header holds either seconds or a date. */
function retryAfterMs(answer: Answer): number {
  const after = answer.headers['retry-after'] ?? '0';
  const ms = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - dateOf(answer);
  return ms > 0 ? ms : 0;
}

function statusIn(text: string, redact: Redact): Status {
  try {
    const body: unknown = JSON.parse(text, (key, value: unknown) =>
      key === 'message' ? redact(String(value)) : value,
    );
    return isFields(body) ? body : {};
  } catch {
    // Gateways in front of the server answer in HTML or plain text.
    return {};
  }
}

async function textIn({ headers, body }: Answer): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  // Iterating costs several times as much, and that shows over a thousand requests.
  body.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    size += chunk.length;
    if (size > constants.MAX_STRING_LENGTH) body.destroy(new ClusterError("The server's answer is too large to read."));
  });
  await finished(body, { writable: false });
  const bytes = Buffer.concat(chunks);
  checkWhole(body);
  return (headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes).toString();
}

/** An HTTP/2 stream that is cancelled, or loses its connection, ends without an error. */
function checkWhole(body: Readable): void {
  if ((body as { rstCode?: number }).rstCode) throw new Error('the answer was cut short');
}
