import type { FieldChange, Outcome, Preview, ReleaseStatus } from '../../events.ts';
import type { Describe } from '../../resource/identity.ts';
import { describerFor, type ResultDocument } from '../document.ts';
import { failuresAmong } from '../failures.ts';
import { PAST_TENSE } from '../lines.ts';
import { code, fenced, fitToComment, item, section, type Block } from './markup.ts';
import { changeLines, removalPhrase, stepPhrase, totals } from '../preview.ts';
import { needsAttention, statusNotes, statusTotals } from '../status.ts';
import { headlineOf, unfinishedNotes, rollbackNotes, otherFailures } from '../summary.ts';

/** Formats a result as a pull request comment: first the totals, then deletions and failures, then the rest. */
export function formatMarkdown(document: ResultDocument): string {
  const { command, namespace, context, outcome, plan, release, error, warnings, seconds } = document;
  const describe = describerFor(document);
  const place = [namespace, context].filter(Boolean).map(code).join(' on ');
  return fitToComment([
    { brief: `### davit ${command}${place && `: ${place}`}\n` },
    ...(plan ? planBlocks(plan, describe) : []),
    ...(outcome ? outcomeBlocks(outcome, seconds, describe) : []),
    ...(release ? statusBlocks(release, describe) : []),
    ...(error
      ? [
          headline(document.status === 'failed' ? 'Failed' : 'Timed out'),
          ...section('❌ Errors', error.message.split('\n').map(plain)),
        ]
      : []),
    ...section('Warnings', warnings.map(plain)),
  ]);
}

function plain(text: string): Block {
  return item(text);
}

function headline(text: string): Block {
  return { brief: `**${text}**` };
}

function planBlocks(plan: Preview, describe: Describe): Block[] {
  const diffOf = (diff: readonly FieldChange[]): string | undefined =>
    diff.length > 0 ? fenced(diff.flatMap(changeLines), 'diff') : undefined;
  const steps = (...actions: string[]): Block[] =>
    plan.steps
      .filter(({ action }) => actions.includes(action))
      .map((step) => item(stepPhrase(step, describe), diffOf(step.diff)));
  const removals = (isDeleted: boolean): Block[] =>
    plan.removals
      .filter(({ fate }) => (fate === 'prune') === isDeleted)
      .map((each) => item(removalPhrase(each, describe), diffOf(each.diff)));
  return [
    headline(totals(plan)),
    ...section('⚠️ Deletions', [...removals(true), ...steps('recreate')]),
    ...section('Not checked', plan.unchecked.map(plain)),
    ...section('Leaving, but not deleted now', removals(false)),
    ...section('Changes', steps('update', 'adopt')),
    ...section('New', steps('create')),
  ];
}

function outcomeBlocks(outcome: Outcome, seconds: number, describe: Describe): Block[] {
  const failures = failuresAmong(outcome.objects, describe).map(({ headline: cause, details }) =>
    item(cause, details.length > 0 ? fenced(details) : undefined),
  );
  const written = (isDeleted: boolean): Block[] =>
    outcome.objects
      .filter(({ written: isWritten, action }) => isWritten && (action === 'recreate') === isDeleted)
      .map(({ id, action }) => item(`${describe(id)} ${PAST_TENSE[action]}`));
  const withFate = (...fates: string[]): Block[] =>
    outcome.removals
      .filter(({ fate }) => fates.includes(fate))
      .map(({ id, fate, detail }) => item(`${describe(id)} ${fate.replace('-', ' ')}${detail && `: ${detail}`}`));
  return [
    headline(headlineOf(outcome, seconds)),
    ...section('❌ What went wrong', [...failures, ...otherFailures(outcome, describe).map(plain)]),
    ...section('Rollback', rollbackNotes(outcome, describe).map(plain)),
    ...section('⚠️ Deletions', [...withFate('pruned'), ...written(true)]),
    ...section('Left open', [
      ...unfinishedNotes(outcome, describe).map(plain),
      ...withFate('retained', 'let-go', 'waiting'),
    ]),
    ...section('Changes', written(false)),
  ];
}

function statusBlocks(status: ReleaseStatus, describe: Describe): Block[] {
  const members = (isUnhealthy: boolean): Block[] =>
    status.members
      .filter((member) => needsAttention(member) === isUnhealthy)
      .map(({ id, health, detail, drift }) =>
        item([`${describe(id)} ${health}`, detail, drift].filter(Boolean).join('; ')),
      );
  return [
    headline(statusTotals(status)),
    ...section('Notes', statusNotes(status).map(plain)),
    ...section('⚠️ Needing attention', members(true)),
    ...section('Members', members(false)),
  ];
}
