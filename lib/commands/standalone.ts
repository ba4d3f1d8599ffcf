import { ClusterError } from '../errors.ts';
import type { Action, Outcome, Preview } from '../events.ts';
import { PHASE } from '../kinds/kind.ts';
import { readNamespace } from '../observe/release-state.ts';
import { type ConnectOptions, withSession } from '../pipeline/connect.ts';
import { askApproval, confirmDeletions, type GateOptions } from '../pipeline/gates.ts';
import { announcingEnd, type ReportingOptions } from '../pipeline/reporting.ts';
import type { Discovery } from '../resource/discovery.ts';
import type { Reference } from '../resource/resource.ts';
import type { PodCheckOptions } from '../rollout/observer.ts';
import type { Session } from '../session.ts';

/** Runs discovery, and throws if the namespace doesn't exist. */
export async function discoverFor({ client }: Session, name: string): Promise<Discovery> {
  const [discovery, namespace] = await Promise.all([client.recentDiscovery(), readNamespace(client, name)]);
  if (namespace === 'missing') throw new ClusterError(`The namespace ${name} does not exist. Check its name.`);
  return discovery;
}

export function verifyOptionsOf({
  verifyResult,
  failureGraceSeconds,
  settleSeconds,
}: PodCheckOptions & { verifyResult: boolean }): PodCheckOptions & { verifyResult: boolean } {
  return { verifyResult, failureGraceSeconds, settleSeconds };
}

/** Describes the writes of `restart` or `run` for the caller's `approve`. */
export function previewOfWrites(
  namespace: string,
  targets: readonly Reference[],
  action: Action,
  note: string,
): Preview {
  const steps = targets.map(({ id }) => ({ id, source: '', phase: PHASE.workloads, action, note, diff: [] }));
  return { namespace, steps, removals: [], unchecked: [], hasChanges: true };
}

/** The writes of `restart` or `run`, planned and not yet made. */
export interface StandalonePlan {
  readonly preview: Preview;
  readonly deletions: readonly string[];
  readonly apply: () => Promise<Outcome>;
}

/** Connects, plans, asks the user, and applies. */
export function runStandalone(
  options: ConnectOptions & ReportingOptions & Pick<GateOptions, 'approve' | 'confirm'>,
  plan: (session: Session) => Promise<StandalonePlan>,
): Promise<Outcome> {
  return withSession(options, '', (session) =>
    announcingEnd(session.emit, async () => {
      const { preview, deletions, apply } = await plan(session);
      await askApproval(options.approve, preview, session.signal);
      await confirmDeletions(options.confirm, deletions, session.signal);
      return apply();
    }),
  );
}
