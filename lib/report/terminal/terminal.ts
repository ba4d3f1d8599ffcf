import type { DavitEvent } from '../../events.ts';
import { type Describe, describerIn } from '../../resource/identity.ts';
import type { Invocation, Reporter } from '../document.ts';
import { elapsed, type Line, lineFor, logLine } from '../lines.ts';
import { summaryOf } from '../summary.ts';
import { Activity } from './activity.ts';
import type { LiveView } from './live-view.ts';
import { LogPacer } from './log-pacer.ts';
import { levelFrom, openLog } from './log.ts';

interface Terminal extends Required<Reporter> {
  readonly print: (line: Line) => void;
  /** Leaves the screen to `work`. */
  readonly pausing: LiveView['hiding'];
}

const REMINDER_MS = 30_000;
const MAX_REMINDED = 10;
/** Past this many in a phase, a person is better served by the live view's count than by a line for each. */
const MAX_LISTED_WRITES = 20;

/** Whether a person is watching. Some CI systems give a job a terminal too. */
export function isAttended(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && process.env.CI === undefined && process.env.SHIPIT === undefined;
}

/** Prints events as timestamped lines, or, for a person, as bare lines above a live view. */
export async function openTerminal(
  stream: NodeJS.WriteStream,
  { namespace, context }: Invocation,
  { verboseLogPrefix = false },
): Promise<Terminal> {
  const level = levelFrom(process.env);
  let ambiguous: readonly string[] = [];
  const describe: Describe = (id) => describerIn(namespace, ambiguous)(id);
  const activity = new Activity();
  const isLive = isAttended(stream) && process.env.TERM !== 'dumb' && level === 'info' && !verboseLogPrefix;
  const view = isLive ? (await import('./live-view.ts')).openLiveView(stream, activity, describe) : undefined;
  const { print, end } = openLog(stream, { level, view, place: verboseLogPrefix ? [context, namespace] : [] });
  const pacer = new LogPacer(stream, print);
  const reminder = view
    ? undefined
    : setInterval(() => reminderOf(activity, describe).forEach(print), REMINDER_MS).unref();

  let isCrowded = false;
  const linesFor = (event: DavitEvent): Line[] => {
    if (event.type === 'finished') return summaryOf(event.outcome, event.seconds, describe);
    if (event.type === 'phase') isCrowded = isLive && event.writes > MAX_LISTED_WRITES;
    const line = lineFor(event, describe);
    if (line && isCrowded && event.type === 'phase')
      return [{ ...line, text: `${line.text} (${event.writes} objects)` }];
    return line && !(isCrowded && isRoutine(event)) ? [line] : [];
  };
  return {
    print,
    pausing: view?.hiding ?? ((work) => work()),
    onEvent(event) {
      if (event.type === 'log') return pacer.print(logLine(event));
      if (event.type === 'verdict' || event.type === 'finished') pacer.flush();
      if (event.type === 'planned') ambiguous = event.ambiguousKinds;
      activity.follow(event);
      linesFor(event).forEach(print);
      return undefined;
    },
    close({ error }) {
      clearInterval(reminder);
      pacer.flush();
      view?.stop();
      if (error) print({ level: 'error', text: error.message });
      return end();
    },
  };
}

function isRoutine(event: DavitEvent): boolean {
  if (event.type === 'verdict') return event.result.verdict === 'ready';
  return event.type === 'written' && event.action !== 'recreate' && !(event.action === 'update' && event.note);
}

function reminderOf({ heading, awaited }: Activity, describe: Describe): Line[] {
  if (heading === undefined) return [];
  const items = awaited
    .slice(0, MAX_REMINDED)
    .map(
      ({ id, since, detail, badSign }) => `  ${describe(id)}, for ${elapsed(Date.now() - since)}: ${badSign ?? detail}`,
    );
  const more = awaited.length > MAX_REMINDED ? [`  and ${awaited.length - MAX_REMINDED} more`] : [];
  const texts = awaited.length > 0 ? ['Still waiting for:', ...items, ...more] : [`Still at work: ${heading}`];
  return texts.map((text) => ({ level: 'info', text }));
}
