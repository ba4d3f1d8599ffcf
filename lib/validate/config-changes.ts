import { ApiError } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { exactObject } from '../ownership/exact-object.ts';
import {
  type ConfigChange,
  type ConfigWrite,
  configWritesIn,
  refuseDroppedKeys,
  withRestartsFor,
} from '../plan/apply/config-restarts.ts';
import type { Plan, Step } from '../plan/types.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { dryRun } from './dry-run.ts';

/** The plan's steps, with a restart of each workload that reads a value which the plan changes. It writes nothing. */
export async function stepsWithRestarts(client: Client, plan: Plan): Promise<readonly Step[]> {
  const changes = await mapConcurrently(configWritesIn(plan), (write) => changeOf(client, write));
  refuseDroppedKeys(changes);
  return changes.length === 0 ? plan.steps : withRestartsFor(changes, plan, Date.now());
}

/** A webhook may rewrite a value, so the server's dry run says what it will be, where one can be had. */
async function changeOf(client: Client, write: ConfigWrite): Promise<ConfigChange> {
  const { step } = write;
  if (step.live === undefined) return { ...write, before: undefined, after: step.body };
  const unlessRefused = (error: unknown): undefined => {
    if (!(error instanceof ApiError)) throw error;
  };
  const isUpdate = step.write === 'apply' || step.write === 'put';
  const [before, result] = await Promise.all([
    client.get(step),
    isUpdate ? dryRun(client, step, { inFull: true }).catch(unlessRefused) : undefined,
  ]);
  return {
    ...write,
    before,
    after: result ?? (step.write === 'apply' && before ? exactObject(step, before) : step.body),
  };
}
