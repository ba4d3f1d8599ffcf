import type { ResultDocument } from '../report/document.ts';
import { hasChangesAnywhere } from '../report/environment/tables.ts';

/** Returns what `--output json` has printed, or undefined if davit ended before it printed all of that. */
export function parseDocument(stdout: string): ResultDocument | undefined {
  try {
    return JSON.parse(stdout, withExactIntegers) as ResultDocument;
  } catch {
    return undefined;
  }
}

/** Makes the result of a run that has none of its own, so that its outputs and its comment say that it failed. */
export function failureDocument(command: string, message: string): ResultDocument {
  const failure = { status: 'failed', exitCode: 1, seconds: 0, error: { type: 'Bug', message } } as const;
  return { version: 1, command, namespace: '', context: '', ...failure, warnings: [] };
}

/** Returns the outputs of action.yml that come from the result. What the run has not found out is empty. */
export function outputsOf(document: ResultDocument): Record<string, string> {
  return {
    status: document.status,
    'exit-code': String(document.exitCode),
    'has-changes': String(hasChanges(document) ?? ''),
    revision: String(document.outcome?.revision ?? ''),
  };
}

function hasChanges({ command, status, plan, environment }: ResultDocument): boolean | undefined {
  if (status !== 'succeeded') return undefined;
  const isEnvironmentPlan = environment?.targets.some((target) => target.plan) || command === 'plan';
  return environment && isEnvironmentPlan ? hasChangesAnywhere(command, environment) : plan?.hasChanges;
}

/** A diff may have an int64, which a JavaScript number would round. */
function withExactIntegers(_key: string, value: unknown, { source = '' }: { source?: string } = {}): unknown {
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
}
