import type { Emit, ObjectResult, Outcome, RemovalResult, UndoResult } from '../../events.ts';
import { runLookupsWithin } from '../../observe/lookups.ts';
import { wasWrittenFrom } from '../../plan/apply/secrets.ts';
import { targetsNeedingPatch } from '../../plan/retirement/targets.ts';
import type { Plan, Removal, Step } from '../../plan/types.ts';
import { settingsOf } from '../../resource/annotations.ts';
import { identityKey } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { type ReleaseId, releaseKey, releaseOf } from '../../resource/ownership-marks.ts';
import { podLabelsOf } from '../../rollout/pod-labels.ts';
import { awaitVerdict, type VerdictResult } from '../../rollout/verdict.ts';
import { failureFrom } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { groupBy } from '../../util/group-by.ts';
import type { ExecutionContext } from '../context.ts';
import { hasPassed } from '../outcome.ts';
import { Pruner } from '../prune/pruner.ts';
import { NOT_WAITED_FOR } from '../result-tracker.ts';
import { isConstraint, reasonsNotToUndo, lookupForUndo, type Written } from './guards.ts';
import type { JournalEntry } from './journal.ts';
import { type Restoration, restore } from './restore.ts';
import { unrestoredFields, withKeepMarksOf } from './reverse-patch.ts';

/** The time limit for the guards' lookups. It is short, because the broken version stays live until they finish. */
const LOOKUP_SECONDS = 5;

/** Undoes the writes of a failed deploy, for --rollback-on-failure. */
export class Undo {
  #context: ExecutionContext;
  readonly #plan: Plan;
  readonly #results: UndoResult[] = [];
  /** The `identityKey` of each object whose write was undone, whether or not it is healthy afterwards. */
  readonly #undone = new Set<string>();

  constructor(context: ExecutionContext, plan: Plan) {
    this.#context = context;
    this.#plan = plan;
  }

  /** Undoes the journal's writes where that is safe. Returns the results, and the writes that are still in effect. */
  async undo(
    journal: readonly JournalEntry[],
    { objects, removals }: Pick<Outcome, 'objects' | 'removals'>,
  ): Promise<{ rollback: UndoResult[]; remainingWrites: JournalEntry[] }> {
    this.#context.emit({ type: 'stage', stage: 'rollback' });
    for (const target of targetsNeedingPatch(this.#plan.removals))
      this.#report(target, 'left', "it keeps its Retirement's patch");
    for (const removal of removals.filter(({ fate }) => fate === 'pruned'))
      this.#report(removal, 'left', 'it was pruned to make room for a new object, and is not recreated');
    const found = await mapConcurrently(journal, (entry) => this.#attempt(entry.step, () => this.#inspect(entry)));
    const applied = found.filter((write) => write !== undefined);
    const lookups = applied.flatMap((write) => lookupForUndo(write) ?? []);
    const lookupResults = await runLookupsWithin(
      LOOKUP_SECONDS,
      this.#context.client,
      this.#context.discovery,
      lookups,
    );
    const reasons = reasonsNotToUndo(applied, lookupResults, this.#plan);
    for (const [{ step }, reason] of reasons) if (reason) this.#report(step, 'left', reason);
    const writes = [...reasons].flatMap(([write, reason]) => (reason ? [] : [write]));

    this.#context = { ...this.#context, podLabelsIn: this.#formerPodLabels(writes) };
    await this.#undoAll(writes.filter(isConstraint));
    await this.#undoAll(writes.filter((write) => !isConstraint(write)));
    if (writes.length > 0) await this.#verifyAgain(objects.filter((result) => this.#mayBeFixedByUndo(result)));
    return {
      rollback: this.#results,
      remainingWrites: journal.filter(({ step }) => !this.#undone.has(identityKey(step.id))),
    };
  }

  /**
   * Reads what a write did, since a request that failed may still have been applied. Returns undefined if there is
   * nothing to undo.
   */
  async #inspect({ step, before: found, after }: JournalEntry): Promise<Written | undefined> {
    const current = await this.#context.client.get(step);
    const before = found && withKeepMarksOf(after ?? current, found);
    if (after) return { step, before, after, current };
    const isThere = current !== undefined && !isTerminating(current);
    const wasDeleted = before !== undefined && step.write.endsWith('recreate');
    if (isThere && isTakenByOther(step, current, this.#plan.policy.release)) return undefined;
    // An adoption first patches managedFields, which changes the object even if the apply is then rejected.
    const wasTouched =
      step.action === 'adopt' && current?.metadata.resourceVersion !== before?.metadata.resourceVersion;
    const isChanged = isThere ? wasTouched || wasWrittenFrom(step.body, current) : wasDeleted;
    return isChanged ? { step, before, after: current, current } : undefined;
  }

  /** Returns `podLabelsIn` for the state that the undo restores: the old workloads stay, and the new ones leave. */
  #formerPodLabels(writes: readonly Written[]): ExecutionContext['podLabelsIn'] {
    const { steps, removals } = this.#plan;
    const former = new Map(steps.map(({ id, live }) => [identityKey(id), live]));
    for (const { step, before } of writes) former.set(identityKey(step.id), before);
    const staying = [...former.values(), ...removals.map(({ object }) => object)].filter((each) => each !== undefined);
    return podLabelsOf(
      staying,
      writes.flatMap(({ before, after }) => (!before && after ? [after] : [])),
    );
  }

  /** Restores the updated objects, and then deletes the created ones, which the restored objects no longer refer to. */
  async #undoAll(writes: readonly Written[]): Promise<void> {
    const changed = writes.filter((write): write is Restoration => write.before !== undefined);
    const created = writes.flatMap(({ step, before, after }): Removal[] =>
      !before && after ? [{ ...step, retirement: undefined, object: after, fate: 'prune', reason: '' }] : [],
    );
    if (await this.#restoreAll(changed)) await this.#removeAll(created);
    else for (const each of created) this.#report(each, 'left', 'an object that could not be restored may need it');
  }

  /** Restores objects in phase order, and verifies them. Returns whether all were written, healthy or not. */
  async #restoreAll(changed: readonly Restoration[]): Promise<boolean> {
    const verifications: Promise<unknown>[] = [];
    for (const [, phase] of [...groupBy(changed, ({ step }) => step.phase)].sort(([a], [b]) => a - b)) {
      await mapConcurrently(phase, async (restoration) => {
        const object = await this.#attempt(restoration.step, () =>
          restore(this.#context, restoration, this.#plan.policy),
        );
        if (object === undefined) return;
        this.#undone.add(identityKey(restoration.step.id));
        verifications.push(this.#attempt(restoration.step, () => this.#verify(restoration, object)));
      });
    }
    await Promise.all(verifications);
    return verifications.length === changed.length;
  }

  async #verify({ step, before, after }: Restoration, object: StoredObject): Promise<void> {
    const conclusion = await this.#verdictOn(
      step,
      object,
      after?.metadata.uid === object.metadata.uid ? after : undefined,
    );
    const { verdict, detail } = conclusion;
    const edited = unrestoredFields(before, object).filter((path) => !path.endsWith('/digest'));
    if (verdict === 'unfinished') this.#report(step, 'restored', 'unverified: the run was stopped');
    else if (!hasPassed(conclusion)) this.#report(step, 'failed', `it is restored, but not healthy: ${detail}`);
    else if (edited.length > 0)
      this.#report(step, 'failed', `it is restored except for ${edited.join(', ')}, which someone else has changed`);
    else this.#report(step, 'restored', verdict === 'ready' ? detail : `unverified: ${detail}`);
  }

  /** Checks whether an object is unchanged and became unhealthy during the run, so that the undo may have fixed it. */
  #mayBeFixedByUndo({ id, diagnosis, action }: ObjectResult): boolean {
    return diagnosis !== undefined && action === 'none' && !this.#context.wasFailingBefore?.({ id, verdict: 'failed' });
  }

  /** Verifies again the unchanged objects that failed, and reports those that the undo has not fixed. */
  async #verifyAgain(unhealthy: readonly ObjectResult[]): Promise<void> {
    const keys = new Set(unhealthy.map(({ id }) => identityKey(id)));
    const verify = async (step: Step): Promise<void> => {
      const conclusion = step.live && (await this.#verdictOn(step, step.live, undefined));
      if (conclusion && !hasPassed(conclusion) && conclusion.verdict !== 'unfinished')
        this.#report(step, 'failed', `it is unchanged, and still not healthy: ${conclusion.detail}`);
    };
    const steps = this.#plan.steps.filter(({ id }) => keys.has(identityKey(id)));
    await Promise.all(steps.map((step) => this.#attempt(step, () => verify(step))));
  }

  async #verdictOn(step: Step, object: StoredObject, previous: StoredObject | undefined): Promise<VerdictResult> {
    const settings = { rolloutConditions: step.settings.rolloutConditions, ...settingsOf(object.metadata.annotations) };
    const subject = { ...step, object, settings, previous, wasWritten: step.action !== 'none' };
    return settings.verify === false ? NOT_WAITED_FOR : awaitVerdict(this.#context, subject, this.#context.signal);
  }

  /** Deletes the created objects under all the prune guards. The run's --allow-delete does not apply to them. */
  async #removeAll(removals: readonly Removal[]): Promise<void> {
    const policy = {
      ...this.#plan.policy,
      prune: true,
      allowDelete: [],
      protectedNamespaces: [],
      confirmedPrunes: undefined,
    };
    const emit: Emit = (event) => (event.type === 'progress' ? this.#context.emit(event) : undefined);
    const pruner = new Pruner(
      { ...this.#context, emit },
      { ...this.#plan, policy, steps: [], removals, wanted: [], unwrittenMembers: [] },
    );
    await pruner.prune();
    for (const result of pruner.results()) {
      if (result.fate === 'pruned') this.#undone.add(identityKey(result.id));
      this.#report(result, undoFateOf(result), result.detail);
    }
  }

  /** Runs `work`, and reports an error instead of throwing it, so that the other objects are still undone. */
  async #attempt<Result>(step: Step, work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      this.#report(step, 'failed', failureFrom(error, this.#context).detail);
      return undefined;
    }
  }

  #report({ id }: Pick<UndoResult, 'id'>, fate: UndoResult['fate'], detail: string): void {
    const result = { id, fate, detail };
    this.#results.push(result);
    this.#context.emit({ type: 'undone', result });
  }
}

function undoFateOf({ fate }: RemovalResult): UndoResult['fate'] {
  if (fate === 'pruned') return 'removed';
  return fate === 'retained' || fate === 'let-go' ? 'left' : 'failed';
}

/**
 * Checks whether another release wrote the object first, perhaps from the same template. This run must not undo that.
 */
function isTakenByOther(step: Step, current: StoredObject, release: ReleaseId): boolean {
  const owner = releaseOf({ ...step, object: current });
  const formerOwner = step.live && releaseOf({ ...step, object: step.live });
  return owner !== undefined && owner !== releaseKey(release) && owner !== formerOwner;
}
