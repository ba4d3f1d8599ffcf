import type { Emit } from '../events.ts';

/** One place where a command's events go. */
export interface Reporter {
  readonly onEvent: Emit;
  /** For what stops a command before it has an outcome. */
  readonly onError: (error: unknown) => void;
  /** Resolves once all is written. */
  readonly close: () => Promise<void>;
}

/** What a command line names. Each is empty if the command has none. */
export interface Invocation {
  readonly command: string;
  readonly namespace: string;
  readonly context: string;
}
