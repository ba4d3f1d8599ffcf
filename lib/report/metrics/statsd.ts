import { setTimeout as sleep } from 'node:timers/promises';
import { StatsD } from 'hot-shots';
import type { Invocation, Reporter } from '../document.ts';
import type { Line } from '../lines.ts';
import { deployTags, type TimedEvents, metricsOf } from './metrics.ts';

/** How long to wait for the metrics to be sent. A host name that doesn't resolve must not hold up a deploy. */
const FLUSH_MS = 2000;
/** A packet of this size fits into one Ethernet frame. */
const PACKET_BYTES = 1400;

/** Opens the reporter that sends a command's metrics when it ends. A failure to send never changes the result. */
export function openStatsd(print: (line: Line) => void): Reporter {
  const start = performance.now();
  const elapsed = (): number => (performance.now() - start) / 1000;
  const events: TimedEvents['events'][number][] = [];
  return {
    onEvent(event) {
      if (event.type !== 'log' && event.type !== 'progress') events.push({ ...event, at: elapsed() });
    },
    close: (document) => send(document, { events, status: document.status, seconds: elapsed() }, print),
  };
}

async function send(invocation: Invocation, run: TimedEvents, print: (line: Line) => void): Promise<void> {
  const { STATSD_ADDR: address = '', STATSD_ENV: environment, STATSD_PREFIX: prefix = 'Krane' } = process.env;
  const isPrinted = environment === 'development';
  const [, host, port] = /^\[?(.+?)\]?:(\d{1,5})$/.exec(address.trim()) ?? [];
  let problem = isPrinted || Number(port) < 2 ** 16 ? undefined : 'STATSD_ADDR must be host:port';
  if (problem === undefined) {
    const client = new StatsD({
      host,
      port: Number(port) || undefined,
      prefix: prefix.replace(/([^.])$/, '$1.'),
      mock: isPrinted,
      maxBufferSize: isPrinted ? 0 : PACKET_BYTES,
      errorHandler: (error) => void (problem = error.message),
    });
    record(client, invocation, run);
    for (const text of client.mockBuffer ?? []) print({ level: 'info', text: `[StatsD] ${text}` });
    await Promise.race([new Promise((resolve) => client.close(resolve)), sleep(FLUSH_MS, undefined, { ref: false })]);
  }
  if (problem) print({ level: 'warn', text: `Metrics were not sent: ${problem}.` });
}

function record(client: StatsD, invocation: Invocation, run: TimedEvents): void {
  for (const { type, name, value, tags } of metricsOf(invocation, run)) client[type](name, value, tags);
  const { command, namespace, context } = invocation;
  if (!command.endsWith('deploy')) return;
  const title = `Deployment of ${namespace || 'cluster-scoped objects'} ${run.status.replace('-', ' ')}`;
  const alert_type = run.status === 'succeeded' ? 'success' : 'error';
  client.event(title, `In the context ${context.replaceAll('|', '_')}`, { alert_type }, deployTags(invocation, run));
}
