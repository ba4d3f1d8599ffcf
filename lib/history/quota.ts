import { ApiError } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { coreApi } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';

/** The share of a quota on Secrets that old revisions leave free, for other releases and for operators. */
const FREE_SHARE = 0.2;

/** Returns how many Secrets must go, so that the namespace's quotas have room for a new revision and some to spare. */
export async function secretsToFree(client: Client, namespace: string): Promise<number> {
  const { items } = await client.list({ api: coreApi('ResourceQuota'), namespace });
  const excesses = items.flatMap((quota) =>
    ['secrets', 'count/secrets'].map((resource) => {
      const [hard = NaN, used = NaN] = ['hard', 'used'].map((field) =>
        Number(valueAt(quota, 'status', field, resource)),
      );
      return used + 1 + Math.ceil(hard * FREE_SHARE) - hard;
    }),
  );
  return Math.max(0, ...excesses.filter(Number.isFinite));
}

export function isOverQuota(error: unknown): boolean {
  return error instanceof ApiError && error.status === 403 && error.message.includes('exceeded quota');
}
