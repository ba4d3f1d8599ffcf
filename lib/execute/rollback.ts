import type { Emit, UndoResult } from '../events.ts';
import type { Plan, Removal } from '../plan/plan.ts';
import { unprepared } from '../plan/retirements.ts';
import { objectionToUndoing } from '../plan/undo.ts';
import { groupBy } from '../resource/group-by.ts';
import { identityKey } from '../resource/identity.ts';
import { digestOf } from '../resource/marks.ts';
import { isTerminating, type StoredObject } from '../resource/object.ts';
import { settingsOf } from '../resource/settings.ts';
import { podLabelsOf } from '../rollout/pod-labels.ts';
import { awaitVerdict } from '../rollout/verdict.ts';
import type { JournalEntry } from './journal.ts';
import { Pruner } from './prune.ts';
import { restore, type Restoration } from './restore.ts';
import { mapConcurrently, setbackFrom, type Run } from './run.ts';
import { hasPassed, NOT_WAITED_FOR } from './verdicts.ts';

type Report = (result: UndoResult) => void;

/** Takes back a deploy's writes: first the changes, so that what they refer to is free to go, then the creations. */
export async function rollBack(run: Run, plan: Plan, journal: readonly JournalEntry[]): Promise<UndoResult[]> {
  run.emit({ type: 'stage', stage: 'rollback' });
  const results: UndoResult[] = [];
  const report: Report = (result) => {
    results.push(result);
    run.emit({ type: 'undone', result });
  };
  for (const { id } of unprepared(plan.removals))
    report({ id, fate: 'left', detail: "it keeps its Retirement's patch" });

  const entries = (await mapConcurrently(journal, (entry) => undoable(run, entry, report))).flat();
  const changed = entries.flatMap(({ step, before, after }) => (before ? [{ step, before, after }] : []));
  const created = entries.flatMap(({ step, before, after }): Removal[] =>
    !before && after ? [{ ...step, retirement: undefined, object: after, fate: 'prune', reason: '' }] : [],
  );
  const podLabelsIn = podLabelsOf(
    formerObjects(plan, changed),
    created.map(({ object }) => object),
  );
  if (await restoreAll({ ...run, podLabelsIn }, plan, changed, report)) await removeAll(run, plan, created, report);
  else for (const { id } of created) report({ id, fate: 'left', detail: 'what could not be restored may need it' });
  return results;
}

/** The entry with what its write really left behind, or nothing if there is nothing to undo or it must stay. */
async function undoable(run: Run, entry: JournalEntry, report: Report): Promise<JournalEntry[]> {
  const { step, before } = entry;
  try {
    const current = entry.after ?? (await run.cluster.get(step));
    const isThere = current !== undefined && !isTerminating(current);
    const hasLanded = entry.after !== undefined || (isThere && digestOf(current) === digestOf(step.body));
    const wasDeleted = !isThere && before !== undefined && step.write.endsWith('recreate');
    // An adoption's first patch changes the object even if its apply is refused.
    const wasTouched =
      isThere && step.action === 'adopt' && current.metadata.resourceVersion !== before?.metadata.resourceVersion;
    const object = current ?? before;
    if (object === undefined || !(hasLanded || wasDeleted || wasTouched)) return [];
    const objection = [object, before]
      .map((each) => each && objectionToUndoing({ ...step, object: each }, !before))
      .find(Boolean);
    if (!objection) return [{ step, before, after: current }];
    report({ id: step.id, fate: 'left', detail: objection });
  } catch (error) {
    report({ id: step.id, fate: 'failed', detail: setbackFrom(error, run).detail });
  }
  return [];
}

function formerObjects({ steps, removals }: Plan, changed: readonly Restoration[]): StoredObject[] {
  const isChanged = new Set(changed.map(({ step }) => identityKey(step.id)));
  const untouched = steps.flatMap(({ id, live }) => (live && !isChanged.has(identityKey(id)) ? [live] : []));
  return [...untouched, ...changed.map(({ before }) => before), ...removals.map(({ object }) => object)];
}

/** In the order of the phases. Gives whether all were written, whatever their health is then. */
async function restoreAll(
  run: Run,
  { policy }: Plan,
  changed: readonly Restoration[],
  report: Report,
): Promise<boolean> {
  const verifications: Promise<void>[] = [];
  const fail = ({ step }: Restoration, error: unknown): void =>
    report({ id: step.id, fate: 'failed', detail: setbackFrom(error, run).detail });
  for (const [, phase] of [...groupBy(changed, ({ step }) => step.phase)].sort(([a], [b]) => a - b)) {
    await mapConcurrently(phase, async (restoration) => {
      try {
        const object = await restore(run, restoration, policy);
        verifications.push(verify(run, restoration, object).then(report, (error: unknown) => fail(restoration, error)));
      } catch (error) {
        fail(restoration, error);
      }
    });
  }
  await Promise.all(verifications);
  return verifications.length === changed.length;
}

async function verify(run: Run, { step, after }: Restoration, object: StoredObject): Promise<UndoResult> {
  const settings = { rolloutConditions: step.settings.rolloutConditions, ...settingsOf(object.metadata.annotations) };
  const previous = after?.metadata.uid === object.metadata.uid ? after : undefined;
  const subject = { ...step, object, settings, previous, wasWritten: true };
  const conclusion = settings.verify === false ? NOT_WAITED_FOR : await awaitVerdict(run, subject, run.signal);
  const detail = run.redact(conclusion.detail);
  if (!hasPassed(conclusion))
    return { id: step.id, fate: 'failed', detail: `it is restored, but not healthy: ${detail}` };
  return { id: step.id, fate: 'restored', detail: conclusion.verdict === 'ready' ? detail : `unverified: ${detail}` };
}

/** As a prune would, and so under all of its guards, but with no consent that was given for other objects. */
async function removeAll(run: Run, plan: Plan, created: readonly Removal[], report: Report): Promise<void> {
  const policy = { ...plan.policy, prune: true, allowDelete: [], protectedNamespaces: [] };
  const emit: Emit = (event) => (event.type === 'progress' ? run.emit(event) : undefined);
  const pruner = new Pruner({ ...run, emit }, { ...plan, policy, steps: [], removals: created, wanted: [] });
  await pruner.prune();
  for (const { id, fate, detail } of pruner.results()) {
    report({
      id,
      fate: fate === 'pruned' ? 'removed' : fate === 'retained' || fate === 'let-go' ? 'left' : 'failed',
      detail,
    });
  }
}
