import type { IncomingMessage, ServerResponse } from 'node:http';
import { annotation } from './behaviours.ts';
import type { Life, Pod } from './types.ts';
import type { PodStatus } from './status.ts';

type Line = { at: number; text: string };

/** All of a pod's containers share one log. `followers` are called whenever the pod changes. */
export type Log = { source: string; lines: Line[]; followers: Set<() => void> };

export type LoggedPod = { log: Log; status?: PodStatus; gone?: boolean };

export function writeLog(log: Log, pod: Pod, life: Life, now: number): void {
  const source = annotation(pod, 'logs') ?? defaultText(life);
  // A real log only grows, so a changed annotation is appended to it.
  const added = source.startsWith(log.source) ? source.slice(log.source.length) : source;
  const breaksLastLine = added !== source && !log.source.endsWith('\n');
  const texts = (breaksLastLine ? added.replace(/^\n/, '') : added).match(/[^\n]*\n|[^\n]+/g) ?? [];
  for (const text of texts) log.lines.push({ at: now, text: text.replace(/\n$/, '') });
  log.source = source;
}

function defaultText({ stage, lastRun }: Life): string {
  const exitCode = ('run' in stage ? stage.run : lastRun)?.exitCode;
  if (exitCode === undefined) return 'Starting\n';
  return exitCode === 0 ? 'Starting\nDone\n' : `Starting\nFailed with exit code ${exitCode}\n`;
}

export function serveLogs(
  find: (namespace: string, name: string) => LoggedPod | undefined,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const { pathname, searchParams: query } = new URL(request.url!, 'https://127.0.0.1');
  const [, route, namespace = '', name = '', container = ''] = pathname.split('/');
  const refuse = (status: number, message: string) => void response.writeHead(status).end(message);
  const pod = route === 'containerLogs' ? find(namespace, name) : undefined;
  if (!pod) return refuse(404, `pod "${name}" does not exist`);

  const { state, lastState } = statusOf(pod, container) ?? {};
  const subject = `container "${container}" in pod "${name}"`;
  const previous = query.get('previous') === 'true';
  if (previous && !lastState?.terminated) return refuse(400, `previous terminated ${subject} not found`);
  if (!state?.running && !state?.terminated && !lastState?.terminated) {
    return refuse(400, `${subject} is waiting to start: ${state?.waiting?.reason ?? 'ContainerCreating'}`);
  }

  const { lines, followers } = pod.log;
  const follows = query.get('follow') === 'true' && !previous;
  const since = Date.parse(query.get('sinceTime') ?? '') || 0;
  const prefix = (line: Line) => (query.get('timestamps') === 'true' ? `${nanosecondTime(line.at)} ` : '');
  let bytesLeft = Number(query.get('limitBytes') ?? Infinity);
  let sent = Math.max(0, lines.length - Number(query.get('tailLines') ?? Infinity));

  const sendNewLines = () => {
    const fresh = lines.slice(sent).filter((line) => line.at >= since);
    const bytes = Buffer.from(fresh.map((line) => `${prefix(line)}${line.text}\n`).join('')).subarray(0, bytesLeft);
    sent = lines.length;
    bytesLeft -= bytes.length;
    response.write(bytes);
    if (follows && bytesLeft > 0 && !pod.gone && statusOf(pod, container)?.state.running) return;
    followers.delete(sendNewLines);
    response.end();
  };
  response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
  response.on('close', () => followers.delete(sendNewLines));
  followers.add(sendNewLines);
  sendNewLines();
}

function statusOf({ status }: LoggedPod, container: string) {
  return (
    status && [...status.initContainerStatuses, ...status.containerStatuses].find(({ name }) => name === container)
  );
}

function nanosecondTime(time: number): string {
  return new Date(time).toISOString().replace('Z', '000000Z');
}
