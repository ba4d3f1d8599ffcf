import { configure } from 'safe-stable-stringify';
import { InputError, inputErrorAt, mapReportingAll, messageOf } from '../errors.ts';
import type { Warn } from '../events.ts';
import { hasUnknownHookEvent } from '../resource/hooks.ts';
import { nameOf } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import { mapYielding } from '../util/concurrency.ts';
import { asYamlSafeJson } from '../util/json.ts';
import type { InputFile } from './files.ts';
import type { Budget } from './limits.ts';
import { normalize, objectsOf } from './normalize.ts';
import { refuseEncrypted } from './secrets/sops.ts';
import { checkAlteredKeys } from './yaml/altered-keys.ts';
import { fileSource, parseInParts, type YamlSource } from './yaml/parse.ts';

export interface LoadedManifest extends Manifest {
  /** The object as the template rendered it, before it was normalized. Absent for a Secret from an ejson file. */
  readonly rendered?: KubeObject;
}

export async function manifestsIn(
  { path, format }: InputFile,
  yaml: YamlSource,
  warn: Warn,
  budget: Budget,
): Promise<LoadedManifest[]> {
  let hasObjects = false;
  const parts = await mapYielding(parseInParts(yaml, warn, budget), (documents) => {
    const objects = mapReportingAll(documents, (document) => {
      refuseEncrypted(document);
      checkAlteredKeys(document.value, document.alteredKeys, warn);
      return objectsOf(document, budget);
    }).flat();
    hasObjects ||= objects.length > 0;
    return mapReportingAll(objects, (object) =>
      isUnknownHook(object, warn)
        ? []
        : Object.assign(normalize(object), {
            rendered: object.body,
            isPlain: format !== 'template' && format !== 'chart',
          }),
    ).flat();
  });
  if (!hasObjects) {
    if (format === 'stdin') throw new InputError('stdin holds no objects. Did the command before the pipe fail?');
    warn(`${path} holds no objects.`);
  }
  return parts.flat();
}

/** An object goes the way of a JSON file, so that it gets the same checks and limits, and is never changed. */
export async function manifestsOfObject(
  object: object,
  path: string,
  warn: Warn,
  budget: Budget,
): Promise<LoadedManifest[]> {
  let json: string;
  try {
    json = asYamlSafeJson(configure({ deterministic: false, circularValue: Error })(object, refuseLossyValue) ?? '');
  } catch (error) {
    throw inputErrorAt(path, `it can't be written as JSON: ${messageOf(error)}`);
  }
  budget.spend('bytes', Buffer.byteLength(json), path);
  const source = { ...fileSource(path, json), locate: (): string => path };
  return manifestsIn({ path, format: 'plain' }, source, warn, budget);
}

/** JSON would turn these into `{}` or null, and the deploy would remove the data that they stand for. */
function refuseLossyValue(key: string, value: unknown): unknown {
  const isLossy =
    value instanceof Map || value instanceof Set || (typeof value === 'number' && !Number.isFinite(value));
  if (isLossy) throw new TypeError(`${key} is a Map, a Set or a number that is not finite.`);
  return value;
}

/** Checks whether the object is a hook for an event that Helm doesn't know. Helm drops such an object too. */
function isUnknownHook({ body, source }: Pick<Manifest, 'body' | 'source'>, warn: Warn): boolean {
  if (!hasUnknownHookEvent(body)) return false;
  const name = nameOf({ kind: body.kind, name: body.metadata.name ?? body.metadata.generateName ?? '' });
  warn(`${source}: ${name} is left out, because its helm.sh/hook annotation names an event that Helm doesn't have.`);
  return true;
}
