import type { DavitEvent } from '../../events.ts';
import { type Describe, describerIn } from '../../resource/identity.ts';
import type { Target } from '../../resource/target.ts';
import type { Invocation, Reporter } from '../document.ts';
import { EnvironmentProgress } from '../environment/progress.ts';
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
  const isLive = isAttended(stream) && process.env.TERM !== 'dumb' && level === 'info' && !verboseLogPrefix;
  const own = new Narrator(namespace, isLive);
  const narrators = new Map<string, Narrator>();
  const narratorOf = ({ name, namespace: ofTarget }: Target): Narrator =>
    narrators.getOrInsertComputed(name, () => new Narrator(ofTarget, isLive));
  const progress = new EnvironmentProgress((target) => narratorOf(target).activity);

  const live = isLive ? await import('./live-view.ts') : undefined;
  const view = live?.openLiveView(stream, (frame) => {
    if (progress.isSignedIn) return progress.frame(frame, live.spinnerAt(frame.now));
    return own.activity.isSignedIn ? live.frameOf(own.activity, own.describe, frame) : [];
  });
  const { print, end } = openLog(stream, { level, view, place: verboseLogPrefix ? [context, namespace] : [] });
  const pacer = new LogPacer(stream, print);
  const remind = (): void =>
    (progress.heading ? reminderOfTargets(progress) : reminderOf(own.activity, own.describe)).forEach(print);
  const reminder = view ? undefined : setInterval(remind, REMINDER_MS).unref();

  return {
    print,
    pausing: view?.hiding ?? ((work) => work()),
    onEvent(event) {
      if (event.type === 'log') return pacer.print(logLine(event));
      if (event.type === 'verdict' || event.type === 'finished') pacer.flush();
      progress.follow(event);
      const { target } = event;
      for (const line of (target ? narratorOf(target) : own).linesFor(event)) print({ ...line, label: target?.name });
      return undefined;
    },
    async close(document) {
      const { error, environment } = document;
      clearInterval(reminder);
      pacer.flush();
      view?.stop();
      if (error) print({ level: 'error', text: error.message });
      if (environment) (await import('../environment/text.ts')).closingLines(document, environment).forEach(print);
      return end();
    },
  };
}

/** Turns the events of one release's run into lines. */
class Narrator {
  readonly activity = new Activity();
  readonly describe: Describe = (id) => describerIn(this.#namespace, this.#ambiguousKinds)(id);
  readonly #namespace: string;
  readonly #isLive: boolean;
  #ambiguousKinds: readonly string[] = [];
  #isLargePhase = false;

  constructor(namespace: string, isLive: boolean) {
    this.#namespace = namespace;
    this.#isLive = isLive;
  }

  linesFor(event: DavitEvent): Line[] {
    this.activity.follow(event);
    if (event.type === 'finished') return summaryOf(event.outcome, event.seconds, this.describe);
    if (event.type === 'planned') this.#ambiguousKinds = event.ambiguousKinds;
    if (event.type === 'phase') this.#isLargePhase = this.#isLive && event.writes > MAX_LISTED_WRITES;
    const line = lineFor(event, this.describe);
    if (line && this.#isLargePhase && event.type === 'phase')
      return [{ ...line, text: `${line.text} (${event.writes} objects)` }];
    return line && !(this.#isLargePhase && isRoutine(event)) ? [line] : [];
  }
}

function reminderOfTargets(progress: EnvironmentProgress): Line[] {
  const running = progress.running(Date.now()).slice(0, MAX_REMINDED);
  return [`Still at work: ${progress.heading}`, ...running.map(([text]) => text)].map((text) => ({
    level: 'info',
    text,
  }));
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
