import { setTimeout as sleep } from 'node:timers/promises';
import { StatsD } from 'hot-shots';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { Invocation, Reporter } from '../document.ts';
import type { Line } from '../lines.ts';
import { deployTags, metricsOf, type TimedEvents } from './metrics.ts';

/** How long to wait for the metrics to be sent. A host name that doesn't resolve must not hold up a deploy. */
const FLUSH_MS = 2000;
/** A packet of this size fits into one Ethernet frame. */
const PACKET_BYTES = 1400;

/** Opens the reporter that sends a command's metrics when it ends. A failure to send never changes the result. */
export function openStatsd(print: (line: Line) => void): Reporter {
  const runs = new Map<string | undefined, TimedRun>([
    [undefined, { start: performance.now(), seconds: 0, events: [] }],
  ]);
  return {
    onEvent(event) {
      // In an environment, a target is measured from its turn, and without any rollback that follows.
      if (event.type === 'target-started' && !runs.has(event.target?.name))
        runs.set(event.target?.name, { start: performance.now(), seconds: 0, events: [] });
      const run = runs.get(event.target?.name);
      if (
        run === undefined ||
        run.events.at(-1)?.type === 'target-finished' ||
        event.type === 'log' ||
        event.type === 'progress'
      )
        return;
      run.seconds = (performance.now() - run.start) / 1000;
      run.events.push({ ...event, at: run.seconds });
    },
    async close(document) {
      const { command, status, environment, namespace, context } = document;
      const own = runs.get(undefined) as TimedRun;
      if (!environment) {
        const seconds = (performance.now() - own.start) / 1000;
        return namespace + context === '' ? undefined : send(document, { events: own.events, status, seconds }, print);
      }
      await mapConcurrently(environment.targets, async ({ target, status: ofTarget }) => {
        const run = runs.get(target.name);
        if (run && ofTarget !== 'skipped') await send({ command, ...target }, { ...run, status: ofTarget }, print);
      });
    },
  };
}

interface TimedRun {
  readonly start: number;
  seconds: number;
  readonly events: TimedEvents['events'][number][];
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
