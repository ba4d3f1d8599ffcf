import { type KubeObject, valueAt } from './object.ts';

// A Helm hook is an object that is written only at certain events, and never belongs to the release.
// https://helm.sh/docs/topics/charts_hooks/

const HOOK_ANNOTATION = 'helm.sh/hook';

const EVENTS = [
  'pre-install',
  'post-install',
  'pre-upgrade',
  'post-upgrade',
  'pre-rollback',
  'post-rollback',
  'pre-delete',
  'post-delete',
  'test',
] as const;

export type HookEvent = (typeof EVENTS)[number];

export function isHook(body: KubeObject): boolean {
  return valueAt(body.metadata, 'annotations', HOOK_ANNOTATION) !== undefined;
}

export function hasUnknownHookEvent(body: KubeObject): boolean {
  return isHook(body) && eventNamesOf(body).some((name) => !EVENTS.some((event) => event === name));
}

export function runsAt(body: KubeObject, event: HookEvent): boolean {
  return eventNamesOf(body).includes(event);
}

export function isDeleteHook(body: KubeObject): boolean {
  return runsAt(body, 'pre-delete') || runsAt(body, 'post-delete');
}

/** Returns the hook's weight. As in Helm, one that is not an integer counts as 0. */
export function hookWeightOf({ metadata }: KubeObject): number {
  const weight = metadata.annotations?.['helm.sh/hook-weight'] ?? '';
  return /^[-+]?\d+$/.test(weight) ? Number(weight) : 0;
}

export function hasDeletePolicy(
  body: KubeObject,
  policy: 'before-hook-creation' | 'hook-succeeded' | 'hook-failed',
): boolean {
  return (wordsOf(body, 'helm.sh/hook-delete-policy') ?? ['before-hook-creation']).includes(policy);
}

function eventNamesOf(body: KubeObject): string[] {
  return (wordsOf(body, HOOK_ANNOTATION) ?? []).map((name) => (name === 'test-success' ? 'test' : name));
}

/** Reads an annotation as Helm does: a comma-separated list, trimmed, in any letter case. */
function wordsOf(body: KubeObject, annotation: string): string[] | undefined {
  const value = valueAt(body.metadata, 'annotations', annotation);
  if (value === undefined) return undefined;
  return (typeof value === 'string' ? value : '').split(',').map((word) => word.trim().toLowerCase());
}

/**
 * The record has this from when a run with hooks takes the lock until they have all passed. The next run then runs its
 * hooks even if it changes nothing else, so that a failed migration is not passed over.
 */
export interface UnfinishedHooks {
  /** The `.Release.Name` of each chart that is still being installed. It is empty for hooks that are in no chart. */
  readonly installs: readonly string[];
}

/** Tell whether a later deploy has other hooks, without reading the revision. They depend on no secret. */
export interface HookDigests {
  /** Of the upgrade hooks. */
  readonly deploy: string;
  /** Of the rollback and delete hooks, which are run from a revision. */
  readonly stored: string;
}
