import { differencesBetween, pinChanges, type PinnedChanges } from '../approval/changes.ts';
import { identifyCluster, isSameCluster, type SavedPlan } from '../approval/saved-plan.ts';
import { preview } from '../diff/preview.ts';
import { GuardError } from '../errors.ts';
import type { Approve, Confirm, Preview } from '../events.ts';
import { describeDeletions } from '../plan/prune/confirmation-list.ts';
import { redactResult } from '../redaction/output.ts';
import { releaseKey } from '../resource/ownership-marks.ts';
import { untilAborted } from '../util/concurrency.ts';
import type { ReleasePlan } from './plan-release.ts';
import type { Release } from './release.ts';
import { needsLock } from './take-lock.ts';

/** What can stop a run between its plan and its first write. */
export interface GateOptions {
  readonly confirm?: Confirm;
  readonly approve?: Approve;
  /** Throws if the command has a reason of its own to refuse the plan. */
  readonly checkPlan?: (plan: ReleasePlan) => void | Promise<void>;
  /** The plan that was approved beforehand, and the file that it came from. */
  readonly savedPlan?: SavedPlan & { readonly path: string };
}

/** Checks each plan of one run against the saved plan, and asks the user for what they have not agreed to yet. */
export class Gates {
  readonly #release: Release;
  readonly #options: GateOptions;
  readonly #confirmed = new Set<string>();
  #approved: PinnedChanges | undefined;

  constructor(release: Release, options: GateOptions) {
    this.#release = release;
    this.#options = options;
  }

  /** Throws if there is a saved plan, and this plan is not the same. */
  async checkSavedPlan(plan: ReleasePlan): Promise<void> {
    const { savedPlan: saved } = this.#options;
    if (saved === undefined) return;
    const differences = differencesBetween(saved, await this.#pin(plan), plan.policy.release.namespace);
    if (differences.length === 0) return;
    const unchecked = saved.unchecked.map((reason) => `When the plan was made: ${reason}`);
    const messages = [
      `This run differs from the plan in ${saved.path}, so nothing was changed:`,
      ...differences,
      ...unchecked,
      'Save a new plan with `davit plan … --out FILE`, and have it approved.',
    ];
    throw new GuardError(messages.map((message) => ({ message })));
  }

  /** Asks what has not been agreed to yet, and throws if the answer is no. Returns whether it had to ask. */
  async ask(plan: ReleasePlan): Promise<boolean> {
    const { confirm, approve } = this.#options;
    const { queue, signal, redact } = this.#release;
    const deletions = confirm ? describeDeletions(plan).filter((deletion) => !this.#confirmed.has(deletion)) : [];
    const unapproved = approve && needsLock(this.#release, plan) ? await this.#unapprovedChanges(plan) : undefined;
    if (deletions.length === 0 && unapproved === undefined) return false;

    // The user may take an hour to answer, which must not hold up other runs.
    await queue.leave();
    if (unapproved) await askApproval(approve, redactResult(await describePlan(this.#release, plan), redact), signal);
    await confirmDeletions(confirm, deletions, signal);
    this.#approved = unapproved ?? this.#approved;
    for (const deletion of deletions) this.#confirmed.add(deletion);
    return true;
  }

  async #unapprovedChanges(plan: ReleasePlan): Promise<PinnedChanges | undefined> {
    const changes = await this.#pin(plan);
    const isApproved = this.#approved && differencesBetween(this.#approved, changes, '').length === 0;
    return isApproved ? undefined : changes;
  }

  #pin(plan: ReleasePlan): Promise<PinnedChanges> {
    return pinChanges(this.#release, plan, plan.manifests);
  }
}

/** Throws unless the saved plan was made for this release, on this cluster. */
export async function checkPlanTarget({ client, policy }: Release, saved: GateOptions['savedPlan']): Promise<void> {
  if (saved === undefined) return;
  const mismatch = (what: string): GuardError =>
    new GuardError(`The plan in ${saved.path} was made for ${what}, so nothing was changed.`);
  if (releaseKey(saved.release) !== releaseKey(policy.release)) {
    throw mismatch(`the release ${releaseKey(saved.release)}, and not ${releaseKey(policy.release)}`);
  }
  if (!isSameCluster(saved.cluster, await identifyCluster(client, policy.release.namespace))) {
    throw mismatch(`another cluster (${saved.cluster.server}), or a namespace that has since been deleted`);
  }
}

/** Returns the plan as `davit plan` shows it. */
export async function describePlan(release: Release, plan: ReleasePlan): Promise<Preview> {
  const { validation } = plan;
  const described = await preview(release.client, plan, validation.results);
  return { ...described, unchecked: [...plan.unchecked, ...validation.unchecked, ...plan.listErrors] };
}

/** Throws unless the caller approves of this preview. */
export async function askApproval<Shown>(
  approve: Approve<Shown> | undefined,
  shown: Shown,
  signal: AbortSignal,
): Promise<void> {
  if (approve && !(await isYes(approve(shown), signal)))
    throw new GuardError('The run was not approved, so nothing was changed.');
}

/** Throws unless the user agrees to these deletions. */
export async function confirmDeletions(
  confirm: Confirm | undefined,
  deletions: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  if (!confirm || deletions.length === 0 || (await isYes(confirm(deletions), signal))) return;
  throw new GuardError('The deletions were not confirmed, so nothing was changed.');
}

/** Only `true` counts. A caller in plain JavaScript can return anything, and "no" is truthy. */
async function isYes(answer: unknown, signal: AbortSignal): Promise<boolean> {
  return (await untilAborted(Promise.resolve(answer), signal)) === true;
}
