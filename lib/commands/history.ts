import type { ReleaseHistory } from '../events.ts';
import { UNRECORDED_CHANGES } from '../history/rollback-target.ts';
import { RevisionStore } from '../history/store.ts';
import { describeRevision } from '../release/revision-index.ts';
import type { Session } from '../session.ts';
import {
  explainDenial,
  type FoundRelease,
  readRevisionIndex,
  revisionNumbered,
  withExistingRelease,
} from './find-release.ts';
import type { HistoryOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

/** Returns a release's revisions, or with `revision` one of them and its objects. It only reads. */
export async function history(given: HistoryOptions): Promise<ReleaseHistory> {
  const options = parseOptions('history', given);
  return withExistingRelease(options, (session, found) => historyOf(session, found, options.revision));
}

export async function historyOf(
  session: Session,
  found: FoundRelease,
  revision: number | undefined,
): Promise<ReleaseHistory> {
  const { release } = found;
  const index = await readRevisionIndex(session, found);
  if (!index.isCurrent && index.revisions.length > 0) session.warn(UNRECORDED_CHANGES);
  const names = { namespace: release.namespace, release: release.name };
  if (revision === undefined) return { ...names, revisions: index.revisions.map(describeRevision) };

  const entry = revisionNumbered(index, revision, release);
  const { objects, hooks, untouched, secretTexts } = await new RevisionStore(session.client, release)
    .read(entry)
    .catch(explainDenial);
  const bodies = [...objects.map(({ body }) => body), ...hooks];
  session.addSecrets(bodies);
  session.addSecretValues(secretTexts);
  return { ...names, revisions: [describeRevision(entry)], objects: bodies, untouched };
}
