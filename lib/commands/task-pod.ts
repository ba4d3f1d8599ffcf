import { randomBytes } from 'node:crypto';
import { InputError } from '../errors.ts';
import type { KubeObject, Metadata, StoredObject } from '../resource/object.ts';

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

/** What to change in the container `task-runner`. What is absent stays as the PodTemplate has it. */
export interface TaskCommand {
  readonly command?: readonly string[];
  readonly arguments?: readonly string[];
  /** Added to the container's own, over any of the same name. */
  readonly envVars?: Readonly<Record<string, string>>;
}

/** A Pod from a PodTemplate. Its name is picked here, so that a write whose answer was lost can't make two. */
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
  // An apply refuses two variables of one name. Each keeps its first place, since later ones may refer to it.
  const env = new Map([...own, ...given].map((variable) => [variable.name, variable]));
  return {
    ...container,
    ...(command && { command }),
    ...(args && { args }),
    env: [...env.values()],
  };
}
