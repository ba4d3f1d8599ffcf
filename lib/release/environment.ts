import { GuardError } from '../errors.ts';
import { PREFIX } from '../resource/annotations.ts';
import type { Labels } from '../resource/object.ts';
import { type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import type { ReleaseRecord } from './record.ts';

// A record notes the environment that deploys its release, so that staging's values can't land on production's release.

export const ENVIRONMENT_LABEL = `${PREFIX}environment`;
export const PROJECT_LABEL = `${PREFIX}project`;

export interface EnvironmentId {
  readonly name: string;
  /** Undefined if the project file has no name. */
  readonly project: string | undefined;
}

/** Returns the record's labels for an environment. An empty name replaces that of an earlier project. */
export function environmentLabels({ name, project = '' }: EnvironmentId): Labels {
  return { [ENVIRONMENT_LABEL]: name, [PROJECT_LABEL]: project };
}

/** Says whose release it is, if that is another environment or another project. */
export function describeOtherOwner(
  { stored }: ReleaseRecord,
  release: ReleaseId,
  own: EnvironmentId | undefined,
): string | undefined {
  const { [ENVIRONMENT_LABEL]: environment, [PROJECT_LABEL]: project } = stored?.metadata.labels ?? {};
  if (own === undefined || environment === undefined) return undefined;
  const subject = `The release ${releaseKey(release)} belongs to`;
  if (environment !== own.name) return `${subject} the environment ${environment}, and not to ${own.name}.`;
  if (!project || project === own.project) return undefined;
  return `${subject} the project ${project}, and not to ${own.project ?? 'this one, which has no name'}.`;
}

export function refuseOtherOwner(record: ReleaseRecord, release: ReleaseId, own: EnvironmentId | undefined): void {
  const owner = describeOtherOwner(record, release, own);
  if (owner)
    throw new GuardError(
      `${owner} Check its cluster and namespace in the project file. To move it, deploy with --adopt.`,
    );
}
