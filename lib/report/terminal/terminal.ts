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
  /** Hides the live view while `work` uses the terminal. */
  readonly pausing: LiveView['hiding'];
}

const REMINDER_MS = 30_000;
const MAX_REMINDED = 10;
/** A phase with more writes than this is shown as a count in the live view, and not as a line for each write. */
const MAX_LISTED_WRITES = 20;

/** Checks whether a person is watching the terminal. Some CI systems give a job a terminal too. */
export function isAttended(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && process.env.CI === undefined && process.env.SHIPIT === undefined;
}

/** Opens the reporter that prints events: above a live view for a person, and otherwise as timestamped lines. */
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

  let isLargePhase = false;
  const linesFor = (event: DavitEvent): Line[] => {
    if (event.type === 'finished') return summaryOf(event.outcome, event.seconds, describe);
    if (event.type === 'phase') isLargePhase = isLive && event.writes > MAX_LISTED_WRITES;
    const line = lineFor(event, describe);
    if (line && isLargePhase && event.type === 'phase')
      return [{ ...line, text: `${line.text} (${event.writes} objects)` }];
    return line && !(isLargePhase && isRoutine(event)) ? [line] : [];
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

function reminderOf({ heading, pending }: Activity, describe: Describe): Line[] {
  if (heading === undefined) return [];
  const items = pending
    .slice(0, MAX_REMINDED)
    .map(
      ({ id, since, detail, badSign }) => `  ${describe(id)}, for ${elapsed(Date.now() - since)}: ${badSign ?? detail}`,
    );
  const more = pending.length > MAX_REMINDED ? [`  and ${pending.length - MAX_REMINDED} more`] : [];
  const texts = pending.length > 0 ? ['Still waiting for:', ...items, ...more] : [`Still at work: ${heading}`];
  return texts.map((text) => ({ level: 'info', text }));
}
