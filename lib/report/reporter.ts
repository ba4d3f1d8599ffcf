import type { Backpressure, DavitEvent } from '../events.ts';
import type { ResultDocument } from './document.ts';

/** One place where a command's events, and then its result, go. */
export interface Reporter {
  readonly onEvent?: (event: DavitEvent) => Backpressure | void;
  /** Resolves once all is written. */
  readonly close: (document: ResultDocument) => Promise<void> | void;
}
