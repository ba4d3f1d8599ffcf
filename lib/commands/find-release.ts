import { ClusterError, InputError } from '../errors.ts';
import { RevisionStore } from '../history/store.ts';
import { isDeniedByRbac } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { readReleaseState, type ReleaseState } from '../observe/release-state.ts';
import { type ConnectOptions, withSession } from '../pipeline/connect.ts';
import type { ReportingOptions } from '../pipeline/reporting.ts';
import type { RunResult } from '../redaction/output.ts';
import { isLocked, releasesIn } from '../release/record.ts';
import { type RevisionEntry, type RevisionIndex, withInterruptions } from '../release/revision-index.ts';
import { type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import type { Session } from '../session.ts';
import { labelsOf, releaseNameFor } from './resolve-options.ts';

/** The options that name a release which was deployed earlier. */
interface ReleaseNaming extends ConnectOptions, ReportingOptions {
  readonly release?: string;
  readonly selector?: string;
}

export interface FoundRelease extends ReleaseState {
  readonly release: ReleaseId;
}

/** Connects, and runs `work` on the release that the options name. Its record may be missing. */
export function withExistingRelease<Result extends RunResult>(
  options: ReleaseNaming,
  work: (session: Session, found: FoundRelease) => Promise<Result>,
): Promise<Result> {
  const { namespace, selector } = options;
  const name = options.release ?? releaseNameFor(labelsOf(selector), false);
  return withSession(options, name, async (session) => {
    const read = async (release: ReleaseId): Promise<FoundRelease> => ({
      release,
      ...(await readReleaseState(session.client, release)),
    });
    const found = await read({ namespace, name });
    if (found.record.stored || options.release || !selector) return work(session, found);
    // The selector may be that of a global-deploy, whose releases are named differently.
    const global = await read({ namespace, name: releaseNameFor(labelsOf(selector), true) });
    return work(session, global.record.stored ? global : found);
  });
}

/** Returns the release's revisions. It reads them from their Secrets if the record doesn't list them. */
export async function readRevisionIndex(
  { client }: Session,
  { release, record }: FoundRelease,
): Promise<RevisionIndex> {
  const index = record.history ?? (await new RevisionStore(client, release).rebuildIndex().catch(explainDenial));
  if (!record.stored && index.revisions.length === 0) throw await noSuchRelease(client, release);
  return { ...index, revisions: withInterruptions(index.revisions, { isLocked: isLocked(record) }) };
}

export function revisionNumbered({ revisions }: RevisionIndex, number: number, release: ReleaseId): RevisionEntry {
  const entry = revisions.find((each) => each.number === number);
  if (entry) return entry;
  const kept =
    revisions.length > 0 ? `It has these: ${revisions.map((each) => each.number).join(', ')}.` : 'It has none.';
  throw new InputError(`The release ${releaseKey(release)} has no revision ${number}. ${kept}`);
}

export async function noSuchRelease(client: Client, release: ReleaseId): Promise<ClusterError> {
  const existing = (await releasesIn(client, release.namespace)).map(({ name }) => name);
  const advice = existing.length > 0 ? `Pass --release with one of: ${existing.join(', ')}.` : 'Check the namespace.';
  return new ClusterError(`There is no release ${releaseKey(release)}. ${advice}`);
}

/** For `catch`: says why a command that reads revisions needs the right that it lacks. */
export function explainDenial(error: unknown): never {
  if (!isDeniedByRbac(error)) throw error;
  throw new ClusterError(
    `Revisions are stored in Secrets, so reading them needs the right to list secrets: ${error.message}`,
  );
}
