import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../api.ts';
import type { Pod } from './types.ts';
import type { PodKeeper } from './pods.ts';

const SCHEDULED_PODS = `/api/v1/pods?fieldSelector=${encodeURIComponent('spec.nodeName!=')}`;

export async function watchPods(api: Api, pods: PodKeeper): Promise<never> {
  for (;;) {
    // The server ends a watch after a timeout, or when the client falls behind.
    await listAndWatch(api, pods).catch(console.error);
    await sleep(100);
  }
}

async function listAndWatch(api: Api, pods: PodKeeper): Promise<void> {
  const { body } = await api.request<{ metadata: { resourceVersion: string }; items: Pod[] }>('GET', SCHEDULED_PODS);
  pods.replaceAll(body.items);
  const input = await api.stream(`${SCHEDULED_PODS}&watch=true&resourceVersion=${body.metadata.resourceVersion}`);
  try {
    for await (const line of createInterface({ input })) {
      const { type, object } = JSON.parse(line) as { type: string; object: Pod };
      if (type === 'DELETED') pods.forget(object);
      else if (type === 'ADDED' || type === 'MODIFIED') pods.update(object);
      else throw new Error(`The watch failed: ${line}`);
    }
  } finally {
    input.destroy();
  }
}
