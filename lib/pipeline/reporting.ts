import { DavitError } from '../errors.ts';
import type { DavitEvent, Emit, Outcome, Warn } from '../events.ts';
import { redactError, redactEvent, redactResult, type RunResult } from '../redaction/output.ts';
import { Redactor } from '../redaction/redactor.ts';
import type { Target } from '../resource/target.ts';
import type { Reporting } from '../session.ts';

export interface ReportingOptions {
  readonly onEvent?: (event: DavitEvent) => void;
  readonly signal?: AbortSignal;
}

/** Runs `work`, and redacts secrets from all that comes out of it: its events, its result and its error. */
export async function withReporting<Result extends RunResult>(
  options: ReportingOptions,
  release: string,
  work: (reporting: Reporting, reportingFor: (target: Target) => Reporting) => Promise<Result>,
): Promise<Result> {
  const { redact, addSecrets, addSecretValues, secretsIn } = new Redactor();
  const { signal, onEvent, throwListenerError } = stoppingOnListenerError(options);
  const reportingWith = (names: Pick<DavitEvent, 'release' | 'target'>): Reporting => {
    const emit = withoutRepeatedWarnings((event) => onEvent({ ...names, ...redactEvent(event, redact) }));
    const warn: Warn = (message) => emit({ type: 'warning', message });
    return { emit, warn, redact, addSecrets, addSecretValues, secretsIn, signal };
  };
  try {
    const result = await work(reportingWith({ release }), (target) =>
      reportingWith({ release: target.release, target }),
    );
    throwListenerError();
    return redactResult(result, redact);
  } catch (error) {
    throwListenerError();
    throw redactError(error, redact);
  }
}

/** Times `work`, and emits the `finished` event with its outcome. */
export async function announcingEnd(emit: Emit, work: () => Promise<Outcome>): Promise<Outcome> {
  const start = performance.now();
  const outcome = await work();
  emit({ type: 'finished', outcome, seconds: (performance.now() - start) / 1000 });
  return outcome;
}

/** A listener that throws stops the run as a signal does, so that the run doesn't end in the middle of a write. */
function stoppingOnListenerError(options: ReportingOptions): {
  signal: AbortSignal;
  onEvent: (event: DavitEvent) => void;
  throwListenerError: () => void;
} {
  const failure = new AbortController();
  const thrown: unknown[] = [];
  return {
    signal: AbortSignal.any(options.signal ? [options.signal, failure.signal] : [failure.signal]),
    onEvent(event) {
      try {
        return thrown.length === 0 ? options.onEvent?.(event) : undefined;
      } catch (error) {
        thrown.push(error);
        failure.abort(new DavitError('The run was stopped, because its onEvent listener threw an error.'));
      }
    },
    throwListenerError() {
      if (thrown.length > 0) throw thrown[0];
    },
  };
}

/** The server repeats a warning for the dry run, for the write, and for every object of the kind. */
function withoutRepeatedWarnings(emit: Emit): Emit {
  const seen = new Set<string>();
  return (event) => {
    if (event.type === 'warning' && seen.has(event.message)) return;
    if (event.type === 'warning') seen.add(event.message);
    // The listener may answer a log line with backpressure.
    return emit(event);
  };
}
