import type { DavitEvent, Stage } from '../../events.ts';
import { identityKey, type Identity } from '../../resource/identity.ts';
import { phaseHeading } from '../lines.ts';

export interface PendingObject {
  readonly id: Identity;
  readonly since: number;
  readonly detail: string;
  readonly badSign: string | undefined;
}

const STAGES: Readonly<Record<Stage, string>> = {
  configure: 'Connecting',
  render: 'Reading the input',
  observe: 'Reading the cluster',
  queue: 'Waiting for the lock',
  validate: 'Validating',
  lock: 'Taking the lock',
  'early-phases': 'Deploying',
  'main-phases': 'Deploying',
  verify: 'Verifying',
  prune: 'Pruning',
  rollback: 'Rolling back',
};

/** Tracks what a run is doing at the moment, from its events. */
export class Activity {
  /** The current stage or phase. It is undefined while nothing is in progress. */
  heading: string | undefined;
  /** Until this is true, a login plugin may be prompting the user at the terminal. */
  isSignedIn = false;
  /** The current phase's writes. */
  writes = { done: 0, total: 0 };
  /** How many of the run's objects have their verdict. */
  verdicts = { done: 0, total: 0 };
  readonly #pending = new Map<string, PendingObject>();

  /** The objects that are being waited for: first those with a bad sign, then by how long they have been waited for. */
  get pending(): PendingObject[] {
    return [...this.#pending.values()].sort((a, b) => Number(!a.badSign) - Number(!b.badSign));
  }

  follow(event: DavitEvent): void {
    switch (event.type) {
      case 'stage':
        this.isSignedIn ||= !['configure', 'render', 'observe'].includes(event.stage);
        return this.#begin(STAGES[event.stage], 0);
      case 'phase':
        return this.#begin(phaseHeading(event.phase), event.writes);
      case 'planned':
        this.verdicts = { done: 0, total: Object.values(event.actions).reduce((sum, count) => sum + count) };
        return;
      case 'written':
        this.writes.done++;
        return;
      case 'progress':
        return this.#await(event);
      case 'verdict':
        this.verdicts.done = Math.min(this.verdicts.done + 1, this.verdicts.total);
        this.#pending.delete(identityKey(event.result.id));
        return;
      case 'undone':
        this.#pending.delete(identityKey(event.result.id));
        return;
      case 'finished':
        this.#pending.clear();
        return this.#begin(undefined, 0);
      default:
    }
  }

  #begin(heading: string | undefined, writes: number): void {
    this.heading = heading;
    this.writes = { done: 0, total: writes };
  }

  #await({ id, detail, badSign }: DavitEvent & { type: 'progress' }): void {
    const key = identityKey(id);
    if (detail === '') this.#pending.delete(key);
    else this.#pending.set(key, { id, detail, badSign, since: this.#pending.get(key)?.since ?? Date.now() });
  }
}

/** The time and the room that one frame of the live view has. */
export interface Frame {
  readonly start: number;
  readonly now: number;
  readonly width: number;
  /** How many rows are available for the objects that are being waited for. */
  readonly height: number;
}
