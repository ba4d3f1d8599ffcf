import type { DavitEvent, ObjectResult, RemovalResult, Revision, UndoResult } from '../events.ts';
import type { HookEvent } from '../resource/hooks.ts';
import type { Describe } from '../resource/identity.ts';
import { summarizeNames } from '../util/text.ts';

export interface Line {
  readonly level: 'debug' | 'info' | 'warn' | 'error';
  readonly text: string;
  readonly tone?: 'heading' | 'good' | 'faint' | 'plain';
  /** The target that the line is about. */
  readonly label?: string;
  /** A command to a CI system, to be printed exactly as it is. */
  readonly isCommand?: boolean;
}

const PHASE_NAMES = new Map([
  [10, 'namespaces and definitions'],
  [20, 'configuration'],
  [30, 'custom resources'],
  [40, 'tasks'],
  [50, 'workloads and services'],
  [60, 'webhooks and APIs'],
  [70, 'custom resources of this release'],
]);

export const PAST_TENSE: Readonly<Record<ObjectResult['action'], string>> = {
  create: 'created',
  update: 'updated',
  adopt: 'adopted',
  recreate: 'recreated',
  restart: 'restarted',
  none: 'unchanged',
};

export function phaseHeading(phase: number): string {
  const name = PHASE_NAMES.get(phase);
  return `Phase ${phase}${name ? `: ${name}` : ''}`;
}

export function hooksHeading(event: HookEvent): string {
  return `Hooks: ${event}`;
}

export function waveHeading({ wave, clusters }: DavitEvent & { type: 'wave' }): string {
  return `Wave ${wave}: ${summarizeNames(clusters, 8)}`;
}

export function countOf(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Returns the entry of `formatCounts` for hooks. */
export function hookCount(count: number, state: string): readonly [number, string] {
  return [count, `${count === 1 ? 'hook' : 'hooks'} ${state}`];
}

/** Formats counts as `2 created, 1 pruned`, and leaves out those that are zero. */
export function formatCounts(counts: readonly (readonly [count: number, what: string])[]): string {
  return counts.flatMap(([count, what]) => (count > 0 ? [`${count} ${what}`] : [])).join(', ');
}

/** Returns the line to print for an event, if it has one. */
export function lineFor(event: Exclude<DavitEvent, { type: 'finished' }>, describe: Describe): Line | undefined {
  switch (event.type) {
    case 'connected': {
      const { namespace, release, context, server } = event;
      const scope = namespace === '' ? 'All namespaces' : `Namespace ${namespace}`;
      const what = release === '' ? scope : `Release ${namespace}/${release}`;
      return { level: 'info', text: `${what} on ${context} (${server})` };
    }
    case 'stage':
      return event.stage === 'rollback'
        ? { level: 'info', tone: 'heading', text: 'Rolling back' }
        : { level: 'debug', text: `Stage: ${event.stage}` };
    case 'namespace':
      return undefined;
    case 'planned': {
      const { none, ...changes } = event.actions;
      const counts = Object.entries({ ...changes, prune: event.prunes }).map(([what, n]) => [n, `to ${what}`] as const);
      return { level: 'info', text: `Plan: ${formatCounts([...counts, [none, 'unchanged']]) || 'nothing to prune'}` };
    }
    case 'restoring':
      return { level: 'info', text: `Rolling back to ${revisionPhrase(event.revision)}` };
    case 'phase':
      return { level: 'info', tone: 'heading', text: phaseHeading(event.phase) };
    case 'hooks':
      return { level: 'info', tone: 'heading', text: hooksHeading(event.event) };
    case 'written': {
      const note = event.note ? ` ${event.note}` : '';
      return { level: 'info', text: `  ${describe(event.id)} ${PAST_TENSE[event.action]}${note}` };
    }
    case 'progress':
      return event.detail === '' ? undefined : { level: 'debug', text: `  ${describe(event.id)}: ${event.detail}` };
    case 'bad-sign':
      return { level: 'warn', text: `  ${describe(event.id)}: ${event.detail}` };
    case 'log':
      return logLine(event);
    case 'verdict':
      return verdictLine(event.result, describe);
    case 'prepared':
      return { level: 'info', text: `${describe(event.id)} prepared for the Retirement ${event.retirement}` };
    case 'pruning':
      return { level: 'info', tone: 'heading', text: 'Pruning' };
    case 'removal':
      return removalLine(event.result, describe);
    case 'undone':
      return undoLine(event.result, describe);
    case 'warning':
      return { level: 'warn', text: event.message };
    case 'environment': {
      const count = (what: string, names: readonly string[]): string => countOf(new Set(names).size, what);
      const { name, targets } = event;
      const clusters = count(
        'cluster',
        targets.map(({ cluster }) => cluster),
      );
      return { level: 'info', text: `Environment ${name}: ${countOf(targets.length, 'target')} on ${clusters}` };
    }
    case 'wave':
      return { level: 'info', tone: 'heading', text: waveHeading(event) };
    case 'target-started':
      return undefined;
    case 'target-finished':
      return event.message === undefined ? undefined : { level: 'error', text: event.message };
    case 'soak':
      return {
        level: 'info',
        tone: 'heading',
        text:
          event.seconds > 0
            ? `Soaking wave ${event.wave} for ${elapsed(event.seconds * 1000)}`
            : `Checking wave ${event.wave}`,
      };
    case 'check-passed':
      return { level: 'info', tone: 'good', text: `  The check of ${event.cluster} passed` };
    case 'going-back':
      return { level: 'warn', text: 'Rolling back the targets that this run has changed' };
  }
}

export function logLine({ container, line, target }: DavitEvent & { type: 'log' }): Line {
  return { level: 'info', tone: 'faint', label: target?.name, text: `    ${container} | ${line}` };
}

function verdictLine({ id, verdict, detail, written }: ObjectResult, describe: Describe): Line {
  const [firstLine] = detail.split('\n');
  const text = `  ${describe(id)} ${verdict.replace('-', ' ')}${firstLine ? `: ${firstLine}` : ''}`;
  if (verdict === 'failed' || verdict === 'timed-out') return { level: 'error', text };
  // Other verdicts are in the summary. That a ConfigMap exists after it was written is not worth a line.
  const isWorthShowing = verdict === 'ready' && written && detail !== '';
  return isWorthShowing ? { level: 'info', tone: 'good', text } : { level: 'debug', text };
}

function removalLine({ id, fate, detail }: RemovalResult, describe: Describe): Line {
  const text = `  ${describe(id)} ${fate.replace('-', ' ')}${detail && (fate === 'waiting' ? ' ' : ': ')}${detail}`;
  if (fate === 'pruned' || fate === 'let-go' || fate === 'waiting') return { level: 'info', text };
  return { level: fate === 'failed' || fate === 'timed-out' ? 'error' : 'warn', text };
}

function undoLine({ id, fate, detail }: UndoResult, describe: Describe): Line {
  const text = `  ${describe(id)} ${fate}${detail && `: ${detail}`}`;
  return { level: fate === 'failed' ? 'error' : fate === 'left' ? 'warn' : 'info', text };
}

/** Formats a duration as `45s` or `3m05s`. */
export function elapsed(milliseconds: number): string {
  const seconds = Math.floor(milliseconds / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${String(seconds % 60).padStart(2, '0')}s`;
}

/** Formats a revision in a phrase, such as `revision 7 (1a2b3c4d, by ci@runner at 2027-01-02 17:21:24 UTC)`. */
export function revisionPhrase({ number, sha, by, at }: Revision): string {
  return `revision ${number} (${sha ? `${shortSha(sha)}, ` : ''}by ${by} at ${shortTime(at)} UTC)`;
}

export function shortTime(iso: string): string {
  return iso.slice(0, 19).replace('T', ' ');
}

/** Shortens a commit's hash, and leaves a tag as it is. */
export function shortSha(sha = ''): string {
  return /^[\da-f]{40,64}$/.test(sha) ? sha.slice(0, 8) : sha;
}
