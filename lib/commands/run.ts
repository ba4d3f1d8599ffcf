import { InputError } from '../errors.ts';
import type { Emit, Outcome } from '../events.ts';
import { runErrands, type Errand } from '../execute/standalone-writes.ts';
import { timeoutOf } from '../kinds/index.ts';
import { taskPodFrom } from './task-pod.ts';
import { coreApi } from '../resource/identity.ts';
import { valueAt, withValueAt, type KubeObject } from '../resource/object.ts';
import { referenceTo } from '../resource/resource.ts';
import { settingsOf } from '../resource/annotations.ts';
import { announcingEnd, connected } from '../pipeline/connect.ts';
import { catalogFor, watchingFrom } from './standalone.ts';
import { checkedOptions } from './validate-options.ts';
import type { RunOptions } from './options.ts';

const RESTART_POLICY = ['spec', 'restartPolicy'];

/** Runs a Pod made from a PodTemplate of the cluster, and streams its logs. The Pod is never deleted. */
export async function run(given: RunOptions): Promise<Outcome> {
  const options = checkedOptions('run', given);
  const { namespace, template: name, globalTimeoutSeconds } = options;
  const watching = watchingFrom(options);
  return connected(options, '', (connection) =>
    announcingEnd(connection.emit, async () => {
      const { cluster, emit } = connection;
      const source = referenceTo(coreApi('PodTemplate'), namespace, name);
      const [catalog, template] = await Promise.all([catalogFor(connection, namespace), cluster.get(source)]);
      if (template?.metadata.name !== name) {
        throw new InputError(`There is no PodTemplate/${name} in ${namespace}. --template takes its name, not a file.`);
      }
      const pod = taskPodFrom(template, options);
      const body = watching.verifyResult ? runningOnce(pod, emit) : pod;
      const target = referenceTo(coreApi('Pod'), namespace, pod.metadata.name);
      const settings = settingsOf(body.metadata.annotations);
      const timeoutSeconds = timeoutOf(body, settings, globalTimeoutSeconds);
      const errand: Errand = {
        ...target,
        action: 'create',
        settings,
        timeoutSeconds,
        write: () => cluster.apply(target, body),
      };
      return runErrands(connection, [errand], { catalog, shared: undefined, listings: [], expected: [], ...watching });
    }),
  );
}

/** A pod that restarts never ends, and so has no result to verify. */
function runningOnce(pod: KubeObject, emit: Emit): KubeObject {
  if (valueAt(pod, ...RESTART_POLICY) === 'Never') return pod;
  emit({
    type: 'warning',
    message: "The pod's restartPolicy is changed to Never, so that its result can be verified.",
  });
  return withValueAt(pod, RESTART_POLICY, 'Never');
}
