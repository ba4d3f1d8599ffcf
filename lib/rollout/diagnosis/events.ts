import { lastSeen, type Event } from '../../kinds/pods/pod-events.ts';
import type { Cluster } from '../../kube/client.ts';
import { coreApi } from '../../resource/identity.ts';
import type { StoredObject } from '../../resource/object.ts';

const MAX_EVENTS = 5;
const ROUTINE = /^(Started|Created|Scheduled|Pulling|Pulled|Successful\w+|ScalingReplicaSet|AddedInterface)$/;
/** For a write that came just after the event that it led to, by the two clocks. */
const LEEWAY_MS = 5000;

/** The latest events about an object that are more than routine, each once, from the time of `since` on. */
export async function eventsAbout(cluster: Cluster, { metadata }: StoredObject, since = 0): Promise<string[]> {
  // Those about cluster-scoped objects are kept in `default`.
  const query = { api: coreApi('Event'), namespace: metadata.namespace ?? 'default' };
  const { items } = await cluster.list({ ...query, fieldSelector: `involvedObject.uid=${metadata.uid}` });
  const telling = (items as Event[]).filter(
    (event) => !ROUTINE.test(event.reason ?? '') && lastSeen(event) >= since - LEEWAY_MS,
  );
  const texts = telling
    .sort((a, b) => lastSeen(a) - lastSeen(b))
    .map(({ reason, message = '' }) => `${reason}: ${message.trim()}`);
  return [...new Set(texts)].slice(-MAX_EVENTS);
}
