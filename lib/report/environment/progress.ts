import type { DavitEvent } from '../../events.ts';
import { nameOf } from '../../resource/identity.ts';
import type { Target } from '../../resource/target.ts';
import { groupBy } from '../../util/group-by.ts';
import { elapsed, formatCounts } from '../lines.ts';
import { Activity, type Frame } from '../terminal/activity.ts';
import type { Row } from '../terminal/colors.ts';

type State = 'waiting' | 'running' | 'succeeded' | 'failed';

const GLYPHS: Readonly<Record<State, string>> = { waiting: '·', running: '▶', succeeded: '✓', failed: '✗' };

/** Tracks the waves and targets of a run, from its events. */
export class EnvironmentProgress {
  /** Undefined until the targets are known. */
  heading: string | undefined;
  /** Until this is true, a login plugin may be prompting the user at the terminal. */
  isSignedIn = false;
  readonly #states = new Map<string, { readonly target: Target; state: State; since: number }>();
  readonly #activityOf: (target: Target) => Activity;
  #soakEnd: number | undefined;
  #isGoingBack = false;

  constructor(activityOf: (target: Target) => Activity) {
    this.#activityOf = activityOf;
  }

  follow(event: DavitEvent): void {
    const entry = event.target && this.#states.get(event.target.name);
    if (event.type === 'environment') {
      for (const target of event.targets) this.#states.set(target.name, { target, state: 'waiting', since: 0 });
      this.heading = 'Planning';
    } else if (event.type === 'wave') {
      [this.heading, this.#soakEnd, this.isSignedIn] = [
        `${this.#isGoingBack ? 'Rolling back wave' : 'Wave'} ${event.wave}`,
        undefined,
        true,
      ];
    } else if (event.type === 'soak') {
      [this.heading, this.#soakEnd] = [`Soaking wave ${event.wave}`, Date.now() + event.seconds * 1000];
    } else if (event.type === 'going-back') {
      this.#isGoingBack = true;
    } else if (entry && event.type === 'target-started') {
      [entry.state, entry.since] = ['running', Date.now()];
    } else if (entry && event.type === 'target-finished') {
      entry.state = event.status === 'succeeded' ? 'succeeded' : 'failed';
    }
  }

  /** Returns the live view: a line for each wave with a mark for each target, and then the targets that are running. */
  frame({ start, now, width, height }: Frame, spinner: string): Row[] {
    if (this.heading === undefined) return [];
    const entries = [...this.#states.values()];
    const done = entries.filter(({ state }) => state === 'succeeded' || state === 'failed').length;
    const left = this.#soakEnd !== undefined && this.#soakEnd > now ? [`${elapsed(this.#soakEnd - now)} left`] : [];
    const title: Row = [
      `${spinner} ${[this.heading, ...left, `${done}/${entries.length} targets done`, elapsed(now - start)].join(' · ')}`,
      'cyan',
    ];

    const waves = [...groupBy(entries, ({ target }) => target.wave)];
    const current = Math.max(
      0,
      waves.findIndex(([, ofWave]) => ofWave.some(({ state }) => state === 'running' || state === 'waiting')),
    );
    const waveRows = waves
      .slice(Math.max(0, current - 1), Math.max(0, current - 1) + Math.ceil(height / 2))
      .map(([wave, ofWave]): Row => {
        const label = `  wave ${wave}  `;
        const counts = formatCounts(
          [...groupBy(ofWave, ({ state }) => state)].map(([state, same]) => [same.length, state] as const),
        );
        const marks = label.length + ofWave.length < width ? ofWave.map(({ state }) => GLYPHS[state]).join('') : counts;
        return [label + marks, ofWave.some(({ state }) => state === 'failed') ? 'red' : undefined];
      });

    const running = this.running(now);
    const room = Math.max(1, height - waveRows.length);
    const shown = running.slice(0, running.length > room ? room - 1 : room);
    const more: Row[] = running.length > shown.length ? [[`  and ${running.length - shown.length} more`, 'dim']] : [];
    return [title, ...waveRows, ...shown, ...more];
  }

  /** Returns a row for each running target, with those in trouble first. */
  running(now: number): Row[] {
    const running = [...this.#states.values()].filter(({ state }) => state === 'running');
    const nameWidth = Math.max(0, ...running.map(({ target }) => target.name.length));
    const rows = running.map(({ target, since }): Row => {
      const { heading = '', pending } = this.#activityOf(target);
      const [first] = pending;
      const detail = first ? `${nameOf(first.id)}: ${first.badSign ?? first.detail}` : heading;
      return [
        `  ${target.name.padEnd(nameWidth)} ${elapsed(now - since).padStart(5)}  ${detail}`,
        first?.badSign ? 'yellow' : undefined,
      ];
    });
    return rows.toSorted((a, b) => Number(!a[1]) - Number(!b[1]));
  }
}
