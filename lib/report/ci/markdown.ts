import type { EnvironmentResult } from '../../environment-result.ts';
import type {
  FieldChange,
  Outcome,
  Preview,
  PreviewedRemoval,
  PreviewedStep,
  ReleaseHistory,
  ReleaseStatus,
} from '../../events.ts';
import { type Describe, nameOf } from '../../resource/identity.ts';
import { describerFor, type ResultDocument } from '../document.ts';
import { planGroupsOf } from '../environment/plan-groups.ts';
import { environmentHeadline, targetsTable } from '../environment/tables.ts';
import { isOnlyRead } from '../environment/text.ts';
import { failuresAmong } from '../failures.ts';
import { historyTable, NO_RELEASES, NO_REVISIONS, releasesTable, revisionNotes, yamlLinesOf } from '../history.ts';
import { PAST_TENSE } from '../lines.ts';
import { changeLines, removalPhrase, stepPhrase, totals } from '../preview.ts';
import { needsAttention, statusNotes, statusTotals } from '../status.ts';
import { headlineOf, otherFailures, rollbackNotes, unfinishedNotes } from '../summary.ts';
import type { Table } from '../table.ts';
import { type Block, code, fenced, fitToComment, item, section, table } from './markup.ts';

/** Formats a result as a pull request comment: first the totals, then deletions and failures, then the rest. */
export function formatMarkdown(document: ResultDocument): string {
  const { command, namespace, context, outcome, plan, release, history, releases, error, warnings, seconds } = document;
  const describe = describerFor(document);
  const { environment } = document;
  const place = (environment ? [environment.name] : [namespace, context]).filter(Boolean).map(code).join(' on ');
  return fitToComment([
    { brief: `### davit ${command}${place && `: ${place}`}\n` },
    ...(environment ? environmentBlocks(document, environment) : []),
    ...(plan ? [headline(totals(plan)), ...planBlocks(plan, describe)] : []),
    ...(outcome ? outcomeBlocks(outcome, seconds, describe) : []),
    ...(release ? statusBlocks(release, describe) : []),
    ...(history ? historyBlocks(history) : []),
    ...(releases ? tableBlocks(releasesTable(releases), NO_RELEASES) : []),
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

/** What needs a reader's attention comes before the table, since a comment that is too long is cut at its end. */
function environmentBlocks({ command, seconds }: ResultDocument, result: EnvironmentResult): Block[] {
  const { targets, problems } = result;
  const titled = (title: string, blocks: readonly Block[]): Block[] => [{ brief: `\n### ${code(title)}\n` }, ...blocks];
  const plans = planGroupsOf(targets).flatMap(({ title, plan }) =>
    titled(title, planBlocks(plan, describerFor({ namespace: '', plan }))),
  );
  const details = targets.flatMap(({ target: { name, namespace }, status, outcome, history, error }) => {
    if (error) return titled(name, error.message.split('\n').map(plain));
    if (history) return titled(name, historyBlocks(history));
    const isNotable = outcome && (status !== 'succeeded' || outcome.removals.length > 0);
    return isNotable
      ? titled(name, outcomeBlocks(outcome, seconds, describerFor({ namespace, outcome })).slice(1))
      : [];
  });
  return [
    ...(isOnlyRead(command, result) ? [] : [headline(environmentHeadline(result, seconds))]),
    ...section(
      '❌ What went wrong',
      problems.map((problem) =>
        item(problem.split('\n')[0] ?? '', problem.includes('\n') ? fenced([problem]) : undefined),
      ),
    ),
    ...plans,
    ...details,
    ...(command === 'history' ? [] : [{ brief: '\n### Targets\n' }, ...tableBlocks(targetsTable(command, result), '')]),
  ];
}

function planBlocks(plan: Preview, describe: Describe): Block[] {
  const diffOf = (diff: readonly FieldChange[]): string | undefined =>
    diff.length > 0 ? fenced(diff.flatMap(changeLines), 'diff') : undefined;
  const steps = (test: (step: PreviewedStep) => boolean): Block[] =>
    plan.steps
      .filter((step) => !step.hook && test(step))
      .map((step) => item(stepPhrase(step, describe), diffOf(step.diff)));
  const removals = (test: (removal: PreviewedRemoval) => boolean): Block[] =>
    plan.removals.filter(test).map((each) => item(removalPhrase(each, describe), diffOf(each.diff)));
  // Replacing a task is routine. A reason for pruning one means that more is at stake, such as what it owns.
  const isRoutine = ({ isTask, reason }: PreviewedRemoval): boolean => isTask === true && reason === '';
  return [
    ...section('⚠️ Deletions', [
      ...removals((removal) => removal.fate === 'prune' && !isRoutine(removal)),
      ...steps(({ action, isTask }) => action === 'recreate' && !isTask),
    ]),
    ...section('Not checked', plan.unchecked.map(plain)),
    ...section(
      'Leaving, but not deleted now',
      removals(({ fate }) => fate !== 'prune'),
    ),
    ...section(
      'Changes',
      steps(({ action }) => action === 'update' || action === 'adopt'),
    ),
    ...section(
      'New',
      steps(({ action, isTask }) => action === 'create' && !isTask),
    ),
    ...section('Tasks', [
      ...steps(({ action, isTask }) => isTask === true && (action === 'create' || action === 'recreate')),
      ...removals((removal) => removal.fate === 'prune' && isRoutine(removal)),
    ]),
    ...section(
      'Hooks',
      plan.steps.filter(({ hook }) => hook).map((step) => item(`${step.hook}: ${stepPhrase(step, describe)}`)),
    ),
  ];
}

function outcomeBlocks(outcome: Outcome, seconds: number, describe: Describe): Block[] {
  const failures = failuresAmong(outcome.objects, describe).map(({ headline: cause, details }) =>
    item(cause, details.length > 0 ? fenced(details) : undefined),
  );
  const written = (isDeleted: boolean): Block[] =>
    outcome.objects
      .filter(({ written: isWritten, action, hook }) => isWritten && !hook && (action === 'recreate') === isDeleted)
      .map(({ id, action }) => item(`${describe(id)} ${PAST_TENSE[action]}`));
  const withFate = (...fates: string[]): Block[] =>
    outcome.removals
      .filter(({ fate }) => fates.includes(fate))
      .map(({ id, fate, detail }) => item(`${describe(id)} ${fate.replace('-', ' ')}${detail && `: ${detail}`}`));
  return [
    headline(headlineOf(outcome, seconds)),
    ...(outcome.revision ? [{ brief: `\nStored as revision ${outcome.revision}.` }] : []),
    ...section('❌ What went wrong', [...failures, ...otherFailures(outcome, describe).map(plain)]),
    ...section('Rollback', rollbackNotes(outcome, describe).map(plain)),
    ...section('⚠️ Deletions', [...withFate('pruned'), ...written(true)]),
    ...section('Left open', [
      ...unfinishedNotes(outcome, describe).map(plain),
      ...withFate('retained', 'let-go', 'waiting'),
    ]),
    ...section('Changes', written(false)),
    ...section(
      'Hooks',
      outcome.objects
        .filter((result) => result.hook && result.written)
        .map(({ id, hook }) => item(`${hook}: ${describe(id)}`)),
    ),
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

function historyBlocks(history: ReleaseHistory): Block[] {
  if (history.objects === undefined) return tableBlocks(historyTable(history), NO_REVISIONS);
  const objects = history.objects.map((object) =>
    item(nameOf({ kind: object.kind, name: object.metadata.name ?? '' }), fenced(yamlLinesOf(object), 'yaml')),
  );
  return [...revisionNotes(history).map(plain), ...section('Objects', objects)];
}

function tableBlocks({ header, rows }: Table, ifEmpty: string): Block[] {
  return rows.length === 0
    ? [{ brief: ifEmpty }]
    : table(
        header,
        rows.map(({ cells }) => cells),
      );
}
