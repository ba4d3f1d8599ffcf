import { constants } from 'node:buffer';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { gunzipSync } from 'node:zlib';
import { ClusterError } from '../../errors.ts';
import { isFields } from '../../resource/object.ts';
import { ApiError, type Status } from '../api-error.ts';
import type { Response } from './channel.ts';
import { NetworkError } from './classify-error.ts';

type Redact = (text: string) => string;

export async function readJson(response: Response): Promise<unknown> {
  const text = await readText(response);
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the text, which may be a Secret.
    if (response.headers['content-type']?.includes('json')) throw new NetworkError('the response was truncated');
    throw new ClusterError("The response is not JSON. Check that the kubeconfig's server is an API server.");
  }
}

/** Yields a body's text as it arrives, and throws if the body is truncated. */
export async function* chunksOf(body: Readable): AsyncGenerator<string> {
  yield* body.setEncoding('utf8') as AsyncIterable<string>;
  throwIfTruncated(body);
}

export async function readApiError(response: Response, redact: Redact): Promise<ApiError> {
  const { status } = response;
  const text = await readText(response);
  if (status === 401) return new ApiError(401, { message: "The cluster does not accept the context's credentials." });
  return new ApiError(status, parseStatus(text, redact), retryAfterMs(response));
}

export function warningsOf({ headers: { warning = '' } }: Response): string[] {
  const quoted = [...warning.matchAll(/299 - "((?:[^"\\]|\\.)*)"/g)];
  return quoted.map(([, text = '']) => text.replaceAll(/\\(.)/g, '$1'));
}

/**
 * Returns the server's time, which measures a lock's age. If a gateway drops the Date header, returns this machine's.
 */
export function dateOf({ headers }: Response): number {
  return Date.parse(headers.date ?? '') || Date.now();
}

/** Parses the Retry-After header, which holds either seconds or a date. */
function retryAfterMs(response: Response): number {
  const after = response.headers['retry-after'] ?? '0';
  const ms = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - dateOf(response);
  return ms > 0 ? ms : 0;
}

function parseStatus(text: string, redact: Redact): Status {
  try {
    const body: unknown = JSON.parse(text, (key, value: unknown) =>
      key === 'message' ? redact(String(value)) : value,
    );
    return isFields(body) ? body : {};
  } catch {
    // Gateways in front of the server respond in HTML or plain text.
    return {};
  }
}

async function readText({ headers, body }: Response): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  // `for await` costs several times as much as this listener, which is noticeable over a thousand requests.
  body.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    size += chunk.length;
    if (size > constants.MAX_STRING_LENGTH) body.destroy(tooLargeError());
  });
  await finished(body, { writable: false });
  const bytes = Buffer.concat(chunks);
  throwIfTruncated(body);
  return (headers['content-encoding'] === 'gzip' ? decompress(bytes) : bytes).toString();
}

function decompress(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: constants.MAX_STRING_LENGTH });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? tooLargeError() : error;
  }
}

function tooLargeError(): ClusterError {
  return new ClusterError("The server's response is too large to read.");
}

/** Throws if an HTTP/2 stream was cancelled or lost its connection. Node ends such a stream without an error. */
function throwIfTruncated(body: Readable): void {
  if ((body as { rstCode?: number }).rstCode) throw new NetworkError('the response was truncated');
}
