import { randomBytes } from 'node:crypto';
import { InputError } from '../errors.ts';
import type { Emit, Outcome } from '../events.ts';
import { runStandaloneWrites, type StandaloneWrite } from '../execute/standalone-writes.ts';
import { timeoutOf } from '../kinds/index.ts';
import { settingsOf } from '../resource/annotations.ts';
import { coreApi } from '../resource/identity.ts';
import { type KubeObject, type Metadata, type StoredObject, valueAt, withValueAt } from '../resource/object.ts';
import { referenceTo } from '../resource/resource.ts';
import type { Session } from '../session.ts';
import type { ParsedOptions, RunOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';
import { discoverFor, previewOfWrites, runStandalone, type StandalonePlan, verifyOptionsOf } from './standalone.ts';

const RESTART_POLICY = ['spec', 'restartPolicy'];

/** Runs a Pod made from a PodTemplate of the cluster, and streams its logs. The Pod is never deleted. */
export async function run(given: RunOptions): Promise<Outcome> {
  const options = parseOptions('run', given);
  return runStandalone(options, async (session) => {
    const plan = await planTask(session, options);
    if (plan) return plan;
    throw new InputError(
      `There is no PodTemplate/${options.template} in ${options.namespace}. --template takes its name, not a file.`,
    );
  });
}

/** Plans the task's Pod. Returns undefined if the namespace has no such PodTemplate. */
export async function planTask(session: Session, options: ParsedOptions<'run'>): Promise<StandalonePlan | undefined> {
  const { client, emit } = session;
  const { namespace, template: name, globalTimeoutSeconds } = options;
  const source = referenceTo(coreApi('PodTemplate'), namespace, name);
  const [discovery, template] = await Promise.all([discoverFor(session, namespace), client.get(source)]);
  if (template?.metadata.name !== name) return undefined;

  const pod = taskPodFrom(template, options);
  const body = options.verifyResult ? runningOnce(pod, emit) : pod;
  const target = referenceTo(coreApi('Pod'), namespace, pod.metadata.name);
  const settings = settingsOf(body.metadata.annotations);
  const timeoutSeconds = timeoutOf(body, settings, globalTimeoutSeconds);
  const write: StandaloneWrite = {
    ...target,
    action: 'create',
    settings,
    timeoutSeconds,
    write: () => client.apply(target, body),
  };
  const sources = { discovery, shared: undefined, listings: [], expected: [] };
  return {
    preview: previewOfWrites(namespace, [target], 'create', `from PodTemplate/${name}`),
    deletions: [],
    apply: () => runStandaloneWrites(session, [write], { ...sources, ...verifyOptionsOf(options) }),
  };
}

/** Sets `restartPolicy: Never`. A pod that restarts never ends, and so has no result to verify. */
function runningOnce(pod: KubeObject, emit: Emit): KubeObject {
  if (valueAt(pod, ...RESTART_POLICY) === 'Never') return pod;
  emit({
    type: 'warning',
    message: "The pod's restartPolicy is changed to Never, so that its result can be verified.",
  });
  return withValueAt(pod, RESTART_POLICY, 'Never');
}

const RUNNER = 'task-runner';
const MAX_NAME_LENGTH = 63;

interface Container {
  readonly name: string;
  readonly env?: readonly { readonly name: string }[];
}

interface Template {
  readonly metadata?: Metadata;
  readonly spec?: { readonly containers: readonly Container[] };
}

/** What to change in the container `task-runner`. Absent fields keep the PodTemplate's values. */
export interface TaskCommand {
  readonly command?: readonly string[];
  readonly arguments?: readonly string[];
  /** Added to the container's variables. They override those of the same name. */
  readonly envVars?: Readonly<Record<string, string>>;
}

/**
 * Builds a Pod from a PodTemplate. davit picks its name, so that repeating a write whose response was lost can't create
 * two.
 */
export function taskPodFrom(source: StoredObject, task: TaskCommand): KubeObject & { metadata: { name: string } } {
  const { metadata = {}, spec } = (source.template ?? {}) as Template;
  if (!spec?.containers.some(({ name }) => name === RUNNER)) {
    throw new InputError(
      `PodTemplate/${source.metadata.name} has no container called ${RUNNER}. Rename the one to run.`,
    );
  }
  const suffix = `-${randomBytes(8).toString('hex')}`;
  const stem = (metadata.name ?? source.metadata.name).slice(0, MAX_NAME_LENGTH - suffix.length).replace(/\.$/, '');
  const containers = spec.containers.map((each) => (each.name === RUNNER ? withCommand(each, task) : each));
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: stem + suffix, labels: metadata.labels, annotations: metadata.annotations },
    spec: { ...spec, containers },
  };
}

function withCommand(container: Container, { command, arguments: args, envVars = {} }: TaskCommand): Container {
  const own = container.env ?? [];
  const given = Object.entries(envVars).map(([name, value]) => ({ name, value }));
  // Server-side apply rejects two variables of one name. Each keeps its first position, since later ones may refer to
  // it.
  const env = new Map([...own, ...given].map((variable) => [variable.name, variable]));
  return {
    ...container,
    ...(command && { command }),
    ...(args && { args }),
    env: [...env.values()],
  };
}
