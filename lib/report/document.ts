import { configure } from 'safe-stable-stringify';
import type { EnvironmentResult } from '../environment-result.ts';
import type { ErrorSummary, Problem } from '../errors.ts';
import type {
  Backpressure,
  DavitEvent,
  ListedRelease,
  Outcome,
  Preview,
  ReleaseHistory,
  ReleaseStatus,
} from '../events.ts';
import { ambiguousKinds, type Describe, describerIn, type Identity } from '../resource/identity.ts';
import { withUnicodeEscapes } from '../util/json.ts';

/** The command and its arguments. An argument that the command doesn't take is empty. */
export interface Invocation {
  readonly command: string;
  readonly namespace: string;
  readonly context: string;
}

/** The result of a command. At most one of these fields is present. */
export interface Result {
  /** From a command that writes, once it has got past validation. */
  readonly outcome?: Outcome;
  /** From `plan` and the dry runs. */
  readonly plan?: Preview;
  /** From `status`. */
  readonly release?: ReleaseStatus;
  /** From `history`. */
  readonly history?: ReleaseHistory;
  /** From `list`. */
  readonly releases?: readonly ListedRelease[];
  /** From any command with `--env`. */
  readonly environment?: EnvironmentResult;
  /** What stopped the command before it wrote anything. */
  readonly error?: ErrorSummary;
}

/** What `--output json` prints. Within a version, fields and values are only ever added. */
export interface ResultDocument extends Invocation, Result {
  readonly version: 1;
  readonly status: Outcome['status'];
  readonly exitCode: number;
  readonly seconds: number;
  readonly warnings: readonly string[];
}

export function formatJson(document: ResultDocument): string {
  const text = configure({ deterministic: false })(document, null, 2) ?? '';
  // JSON allows these characters unescaped, but a terminal or a CI system would act on them.
  return `${withUnicodeEscapes(text, /[\u007f-\u009f]|#(?=#\w*\[)/g)}\n`;
}

export function describerFor({ namespace, outcome, plan, release }: Result & Pick<Invocation, 'namespace'>): Describe {
  const lists = [outcome?.objects, outcome?.removals, plan?.steps, plan?.removals, release?.members];
  return describerIn(namespace, ambiguousKinds(lists.flatMap<{ id: Identity }>((list) => list ?? [])));
}

/** A destination for a command's events and its result, such as the terminal or StatsD. */
export interface Reporter {
  readonly onEvent?: (event: DavitEvent) => Backpressure | void;
  /** Resolves once everything is written. `problems` are those of the document's error. */
  readonly close: (document: ResultDocument, problems: readonly Problem[]) => Promise<void> | void;
}
