import { GuardError } from '../errors.ts';
import { unfinishedHooksOf } from '../plan/apply/hooks.ts';
import { filterableOf } from '../plan/desired/filter.ts';
import type { Policy } from '../plan/types.ts';
import type { Redact } from '../redaction/redactor.ts';
import { redactValue } from '../redaction/values.ts';
import type { ReleaseRecord } from '../release/record.ts';
import { lastSuccessIn } from '../release/revision-index.ts';
import { type HookDigests, type HookEvent, isDeleteHook, runsAt } from '../resource/hooks.ts';
import { summarizeObjects } from '../resource/identity.ts';
import { isSecret } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import { failureFrom, type Session } from '../session.ts';
import { sha256, toJson } from '../util/json.ts';
import { storedManifests } from './content.ts';
import { endsHistory, type PlanWithHistory } from './next-revision.ts';
import { RevisionStore } from './store.ts';

/**
 * Returns the delete hooks for a teardown to run. A teardown has no input, so they come from the release's history.
 * Without `--run-delete-hooks`, it names them and returns none.
 */
export async function readDeleteHooks(
  run: Session & { readonly policy: Policy },
  record: ReleaseRecord,
): Promise<Manifest[]> {
  const { client, policy, warn } = run;
  if (!endsHistory(policy)) return [];
  const store = new RevisionStore(client, policy.release);
  const index = record.history ?? (policy.runsDeleteHooks ? await store.rebuildIndex() : undefined);
  const revisions = index?.revisions ?? [];
  const entry = lastSuccessIn(revisions) ?? revisions.at(-1);
  if (policy.runsDeleteHooks && entry === undefined && record.stored)
    throw new GuardError(
      "The release has no revision, so its delete hooks aren't known. Deploy it with history, or leave out --run-delete-hooks.",
    );
  if (!entry?.hasDeleteHooks) return [];

  const read = async (): Promise<Manifest[]> => {
    const { objects, hooks, secretTexts } = await store.read(entry);
    run.addSecrets([...objects.map(({ body }) => body), ...hooks]);
    run.addSecretValues(secretTexts);
    return storedManifests(hooks.filter(isDeleteHook), entry);
  };
  if (policy.runsDeleteHooks) return read();
  const names = await read().then(
    (hooks) => summarizeObjects(hooks.map(filterableOf)),
    (error: unknown) => `they can't be named (${failureFrom(error, run).detail})`,
  );
  warn(`Delete hooks can destroy data, so they run only with --run-delete-hooks. These don't run: ${names}.`);
  return [];
}

export function hookDigestsOf(hooks: readonly Manifest[], redact: Redact): HookDigests {
  const digestOf = (events: readonly HookEvent[]): string => {
    const bodies = hooks.map(({ body }) => body).filter((body) => events.some((event) => runsAt(body, event)));
    const withoutSecrets = bodies.map((body) =>
      redactValue(isSecret(body) ? { ...body, data: Object.keys(body.data ?? {}) } : body, redact),
    );
    return bodies.length > 0 ? sha256(toJson(withoutSecrets)).slice(0, 16) : '';
  };
  return {
    deploy: digestOf(['pre-upgrade', 'post-upgrade']),
    stored: digestOf(['pre-rollback', 'post-rollback', 'pre-delete', 'post-delete']),
  };
}

/** Says so if the upgrade hooks have changed, and don't run because nothing else has. */
export function unrunHookWarnings({ hookDigests, hooks, postponedHooks, history, policy }: PlanWithHistory): string[] {
  const last = history.index && lastSuccessIn(history.index.revisions);
  const hasChanged =
    last !== undefined && Boolean(hookDigests?.deploy) && hookDigests?.deploy !== last.hookDigests?.deploy;
  if (!hasChanged || policy.mode !== 'deploy' || policy.restores || unfinishedHooksOf([...hooks, ...postponedHooks]))
    return [];
  return [
    'An upgrade hook has changed, but hooks run only if something else changes too. To run one now, name it: --only KIND/NAME.',
  ];
}
