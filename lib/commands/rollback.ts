import { ClusterError, GuardError, InputError } from '../errors.ts';
import type { Outcome, Preview } from '../events.ts';
import { isNeverRestored, type RevisionContent, storedManifests } from '../history/content.ts';
import { defaultTargetOf, doubtAboutTarget, readerForRollback } from '../history/rollback-target.ts';
import { DamagedRevisionError, RevisionStore } from '../history/store.ts';
import type { Input } from '../input/load.ts';
import { CRD } from '../kinds/custom-resource-definition.ts';
import type { ReleasePlan } from '../pipeline/plan-release.ts';
import { planAndDescribe } from '../pipeline/preview-release.ts';
import { inputOf, type ManifestSource, openRelease, prepareInput, type Release } from '../pipeline/release.ts';
import { planAndApply } from '../pipeline/run-release.ts';
import { hasFilter } from '../plan/desired/filter.ts';
import type { InputObject, Policy } from '../plan/types.ts';
import type { RunResult } from '../redaction/output.ts';
import { describeRevision, type RevisionEntry, type RevisionIndex } from '../release/revision-index.ts';
import { type Identity, kindKey, summarizeObjects } from '../resource/identity.ts';
import { type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import type { Session } from '../session.ts';
import { explainDenial, readRevisionIndex, revisionNumbered, withExistingRelease } from './find-release.ts';
import type { ParsedOptions, RollbackOptions } from './options.ts';
import { parseOptions, policyFrom } from './resolve-options.ts';

const PICK_A_REVISION = 'See `davit history`, and pick a revision with --to.';

/** The release has no revision that a rollback could go back to. */
export class NoEarlierRevisionError extends GuardError {}

/** Deploys a stored revision. It is an ordinary deploy, but runs no task or Retirement, and leaves CRDs as they are. */
export async function rollback(given: RollbackOptions): Promise<Outcome> {
  const options = parseOptions('rollback', given);
  return withRevisionAsInput(options, { isPreview: false }, (release, source, checkPlan) =>
    planAndApply(release, source, { ...options, checkPlan }),
  );
}

/** Returns what `rollback` would do. It never writes. */
export async function planRollback(given: RollbackOptions): Promise<Preview> {
  return withRevisionAsInput(
    parseOptions('rollback', given),
    { isPreview: true },
    async (release, source, checkPlan) => {
      const { plan, described } = await planAndDescribe(release, source);
      checkPlan(plan);
      return described;
    },
  );
}

/** Like `loadAndConnect`, but the input comes from the cluster, so it connects first. */
async function withRevisionAsInput<Result extends RunResult>(
  options: ParsedOptions<'rollback'>,
  { isPreview }: { isPreview: boolean },
  work: (release: Release, source: ManifestSource, checkPlan: (plan: ReleasePlan) => void) => Promise<Result>,
): Promise<Result> {
  const startedAt = Date.now();
  if (options.release && options.selector) {
    throw new InputError(
      'For a rollback, --selector only names the release. To restore a part of one, use --only KEY=VALUE.',
    );
  }
  return withExistingRelease(options, async (session, found) => {
    const index = await readRevisionIndex(session, found);
    const { policy, input, checkPlan } = await prepareRollback(session, found.release, index, options, { isPreview });
    const release = openRelease(session.client, policy, session, startedAt);
    return work(release, await prepareInput(release, input), checkPlan);
  });
}

/** Chooses and reads the revision. Returns it as input, with the policy and the check that a rollback has. */
export async function prepareRollback(
  session: Session,
  release: ReleaseId,
  index: RevisionIndex,
  options: ParsedOptions<'rollback'>,
  { isPreview }: { isPreview: boolean },
): Promise<{ policy: Policy; input: Input; checkPlan: (plan: ReleasePlan) => void }> {
  const { entry, content } = await chooseRevision(session, release, index, options);
  session.addSecretValues(content.secretTexts);
  session.emit({ type: 'restoring', revision: describeRevision(entry) });
  // Whoever can write Secrets in the namespace can forge a revision, so a revision never widens the run's scope.
  if (entry.isGlobal && !options.clusterWide)
    throw new InputError('This is the release of a global-deploy. To roll it back, pass --cluster-wide.');

  const skipped = content.objects.filter(isNeverRestored);
  warnOfUnrestored(session, skipped, content.untouched);
  const settings = {
    ...options,
    release: release.name,
    selector: undefined,
    skipCrds: true,
    currentSha: entry.sha,
  };
  const policy: Policy = {
    ...policyFrom(settings, { mode: 'deploy', isGlobal: entry.isGlobal, isPreview }),
    restores: { number: entry.number, untouched: [...skipped.map(({ id }) => id), ...content.untouched] },
  };
  const bodies = content.objects.filter((object) => !isNeverRestored(object)).map(({ body }) => body);
  const manifests = storedManifests([...bodies, ...content.hooks], entry);
  const checkPlan = (plan: ReleasePlan): void => {
    const doubt = options.to === undefined ? doubtAboutTarget(entry, index, plan) : undefined;
    if (doubt) throw new GuardError(`${doubt} ${PICK_A_REVISION}`);
  };
  return { policy, input: inputOf(manifests), checkPlan };
}

async function chooseRevision(
  session: Session,
  release: ReleaseId,
  index: RevisionIndex,
  { to, only = [], except }: ParsedOptions<'rollback'>,
): Promise<{ entry: RevisionEntry; content: RevisionContent }> {
  const store = new RevisionStore(session.client, release);
  const read = readerForRollback(index, (entry) => store.read(entry).catch(explainDenial));
  try {
    const entry =
      to === undefined ? await defaultTargetOf(index, read, { only, except }) : revisionNumbered(index, to, release);
    if (entry === undefined) throw new NoEarlierRevisionError(whyNoTarget(index, release, hasFilter({ only, except })));
    if (entry.result !== 'succeeded')
      session.warn(`The result of revision ${entry.number} is "${entry.result}". It may not work.`);
    return { entry, content: await read(entry) };
  } catch (error) {
    throw error instanceof DamagedRevisionError ? new ClusterError(`${error.message} ${PICK_A_REVISION}`) : error;
  }
}

function whyNoTarget({ revisions }: RevisionIndex, release: ReleaseId, isNarrowed: boolean): string {
  const name = `The release ${releaseKey(release)}`;
  if (revisions.length === 0)
    return `${name} has no revisions. Its next deploy stores one, unless it has --history-limit 0.`;
  const where = isNarrowed ? ', in the objects that --only and --except select,' : '';
  return `${name} has no successful revision that differs from what is deployed${where} and has not been rolled back. ${PICK_A_REVISION}`;
}

function warnOfUnrestored({ warn }: Session, skipped: readonly InputObject[], untouched: readonly Identity[]): void {
  const [crds, tasks] = [true, false].map((isCrd) => skipped.filter(({ id }) => (kindKey(id) === CRD) === isCrd));
  if (tasks?.length)
    warn(
      `A rollback runs no task again, so it skips ${summarizeObjects(tasks)}. What later tasks did, such as a migration, stays done.`,
    );
  if (crds?.length) warn(`A rollback leaves CRDs as they are: ${summarizeObjects(crds)}.`);
  if (untouched.length > 0) {
    warn(
      `The revision has no template for these, so they stay as they are: ${summarizeObjects(untouched.map((id) => ({ id })))}.`,
    );
  }
}
