import { healthOf as judge } from '../../lib/kinds/index.ts';
import { stranger } from '../support/world.ts';

export function healthOf(body, { related = [], ...context } = {}) {
  const live = stranger(body).object;
  const find = ({ kind }) => related.filter((item) => item.kind === kind).map((item) => stranger(item).object);
  const defaults = {
    api: { hasStatus: true },
    settings: {},
    initial: live,
    wasWritten: false,
    isForbidden: () => false,
    podLabels: { incoming: [], outgoing: [] },
  };
  return judge(live, { ...defaults, related: find, ...context });
}

export const stateOf = (body, context?) => healthOf(body, context).state;
export const observed = (status) => ({ metadata: { generation: 2 }, status: { observedGeneration: 2, ...status } });
export const crashing = {
  status: { containerStatuses: [{ name: 'app', state: { waiting: { reason: 'CrashLoopBackOff' } } }] },
};

/** The health context of an object whose spec this run has changed. */
export const respecified = { wasWritten: true, previous: { metadata: { generation: 0 }, spec: 'another' } };
