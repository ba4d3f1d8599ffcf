import type { DavitEvent, Stage } from '../../events.ts';
import { identityKey, type Identity } from '../../resource/identity.ts';
import { phaseHeading } from '../lines.ts';

export interface Awaited {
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

/** What a run is doing at the moment, as far as its events tell. */
export class Activity {
  /** Undefined while nothing is under way. */
  heading: string | undefined;
  /** Until then, a login plugin may be asking something at the terminal. */
  isSignedIn = false;
  /** The current phase's writes. */
  writes = { done: 0, total: 0 };
  /** How many of the run's objects have their verdict. */
  verdicts = { done: 0, total: 0 };
  readonly #awaited = new Map<string, Awaited>();

  /** Those with a bad sign first, and then the longest awaited. */
  get awaited(): Awaited[] {
    return [...this.#awaited.values()].sort((a, b) => Number(!a.badSign) - Number(!b.badSign));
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
        return void this.#awaited.delete(identityKey(event.result.id));
      case 'undone':
        return void this.#awaited.delete(identityKey(event.result.id));
      case 'finished':
        this.#awaited.clear();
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
    if (detail === '') this.#awaited.delete(key);
    else this.#awaited.set(key, { id, detail, badSign, since: this.#awaited.get(key)?.since ?? Date.now() });
  }
}
