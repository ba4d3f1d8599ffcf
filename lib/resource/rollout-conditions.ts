import { compile, type JSONValue } from 'json-p3';
import { isFields } from './object.ts';

/** A condition that is met when the first match of a JSONPath equals `value`. No match counts as null. */
export interface RolloutCondition {
  readonly path: string;
  readonly value: unknown;
  readonly message?: string;
  readonly messagePath?: string;
}

export interface RolloutConditions {
  /** The rollout succeeds when all of these are met. */
  readonly success: readonly RolloutCondition[];
  /** The rollout fails when any of these is met. */
  readonly failure: readonly RolloutCondition[];
}

export const ROLLOUT_CONDITIONS_FORM =
  '"true", or JSON with a success_conditions list and an optional failure_conditions list, whose entries each have a value ' +
  'and a JSONPath called path';

const conditionPath = (type: string, field: string): string => `$.status.conditions[?(@.type == "${type}")].${field}`;

const DEFAULT_CONDITIONS: RolloutConditions = {
  success: [{ path: conditionPath('Ready', 'status'), value: 'True' }],
  failure: [
    { path: conditionPath('Failed', 'status'), value: 'True', messagePath: conditionPath('Failed', 'message') },
  ],
};

/** Parses rollout conditions in krane's format. Returns undefined if they are malformed. */
export function parseRolloutConditions(text: string): RolloutConditions | undefined {
  if (text.trim().toLowerCase() === 'true') return DEFAULT_CONDITIONS;
  try {
    const lists = JSON.parse(text) as { success_conditions: unknown[]; failure_conditions?: unknown[] };
    const success = lists.success_conditions.map(parseCondition);
    return success.length > 0 ? { success, failure: (lists.failure_conditions ?? []).map(parseCondition) } : undefined;
  } catch {
    return undefined;
  }
}

export function firstMatch(object: object, path: string): unknown {
  return compile(path).match(object as JSONValue)?.value ?? null;
}

function parseCondition(entry: unknown): RolloutCondition {
  if (!isFields(entry) || !('value' in entry)) throw new SyntaxError('a condition needs a value');
  const { path, value, custom_error_msg: message, error_msg_path: messagePath } = entry;
  return {
    path: parsePath(path),
    value,
    ...(typeof message === 'string' && { message }),
    ...(messagePath != null && { messagePath: parsePath(messagePath) }),
  };
}

/** Converts a path to standard JSONPath. krane also accepts a path without its `$`, and a dot before a bracket. */
function parsePath(path: unknown): string {
  if (typeof path !== 'string' || path.trim() === '') throw new SyntaxError('a path must be text');
  const rooted = path
    .trim()
    .replace(/^(?=[.[])/, '$')
    .replace(/^(?!\$)/, '$.');
  const standard = rooted.replaceAll(/("[^"]*"|'[^']*')|(?<!\.)\.(?=\[)/g, '$1');
  compile(standard);
  return standard;
}
