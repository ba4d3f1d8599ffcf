import { type InputError, inputErrorAt } from '../errors.ts';
import type { Settings } from './annotations.ts';
import { type ApiResource, type Identity, identityKey, kindKey, nameOf } from './identity.ts';
import type { Fields, KubeObject, Labels, StoredObject } from './object.ts';

/**
 * A release's record is the ConfigMap named this prefix plus the release's name. Clusters store it, so it can't change.
 */
export const RECORD_PREFIX = 'davit.';
/** `davit.RELEASE.vNUMBER.ID.PART`. These names are stored in clusters too. */
const REVISION_SECRET_NAME = /^davit\.[a-z\d-]+\.v\d+\.[\da-f]{8}\.\d+$/;
/** The label of a revision's Secrets. Its value is the name of the release. */
export const HISTORY_LABEL = 'davit.dev/history';

/** One normalized object of the input. Whether its kind is namespaced is not known until discovery. */
export interface Manifest {
  readonly body: KubeObject;
  /** `file:line` */
  readonly source: string;
  readonly settings: Settings;
  /** The name that davit generated for this run, if the object has only a `generateName`. */
  readonly generatedName?: string;
  /** True if it was read as plain YAML or JSON, which another program, such as `helm template`, may have written. */
  readonly isPlain?: boolean;
  readonly isFromEjson?: boolean;
  /** Present if a chart rendered it. These are the chart's `.Release.Name` and `.Release.IsUpgrade`. */
  readonly chart?: { readonly releaseName: string; readonly isUpgrade: boolean };
  /** Present if the object is a Retirement. */
  readonly retirement?: RetirementSpec;
  /** For a Secret from an ejson file, the entries that are added to `data` once they are decrypted. */
  readonly encryptedData?: { readonly publicKey: string; readonly boxes: Labels };
}

/** Identifies an object and the API resource that serves it. */
export interface Reference {
  readonly id: Identity;
  readonly api: ApiResource;
}

/** A manifest whose API resource and namespace have been resolved against a cluster. */
export interface Resource extends Manifest, Reference {
  /** Whether its template has only a `generateName`, so that it gets a new name in every run. */
  readonly isGenerated: boolean;
}

/** An object that exists in the cluster. */
export interface LiveObject extends Reference {
  readonly object: StoredObject;
}

export function referenceTo(api: ApiResource, namespace: string, name: string): Reference {
  return { id: { group: api.group, kind: api.kind, namespace, name }, api };
}

export function liveObject(api: ApiResource, object: StoredObject): LiveObject {
  const { name, namespace = '' } = object.metadata;
  return { object, ...referenceTo(api, namespace, name) };
}

/** Returns an error at the manifest's file and line, whose message starts with the object's kind and name. */
export function manifestError({ body, source }: Pick<Manifest, 'body' | 'source'>, problem: string): InputError {
  const name = body.metadata.name ?? body.metadata.generateName ?? '';
  return inputErrorAt(source, `${nameOf({ kind: body.kind, name })}: ${problem}`);
}

/** Checks whether this is where davit stores a release: its record, or a Secret that holds a revision. */
export function isReleaseStorage(id: Pick<Identity, 'group' | 'kind' | 'name'>): boolean {
  if (kindKey(id) === 'Secret') return REVISION_SECRET_NAME.test(id.name);
  return kindKey(id) === 'ConfigMap' && id.name.startsWith(RECORD_PREFIX);
}

/** Returns a function that throws when it is called a second time with the same identity. */
export function duplicateChecker(): (id: Identity, manifest: Manifest) => void {
  const sources = new Map<string, string>();
  return (id, manifest) => {
    const firstSource = sources.get(identityKey(id));
    if (firstSource !== undefined)
      throw manifestError(manifest, `it is also defined at ${firstSource}. Remove one of the two.`);
    sources.set(identityKey(id), manifest.source);
  };
}

export interface FinishedJob {
  /** The digest of its `spec`. */
  readonly spec: string;
  /** False if davit didn't wait for the Job, in which case it may have failed. */
  readonly hasSucceeded: boolean;
}

/**
 * The Jobs with a TTL that have run, by `identityKey`. After the TTL deletes a Job, this is the only evidence it ran.
 */
export type FinishedJobs = Readonly<Record<string, FinishedJob>>;

/** The spec of a Retirement, which deletes its targets once their successor is up. It is never sent to the cluster. */
export interface RetirementSpec {
  readonly targets: {
    /** Each as `Kind.group`. */
    readonly kinds: readonly string[];
    readonly selector: Labels;
    readonly names: readonly string[] | undefined;
  };
  readonly when:
    | {
        readonly kind: string;
        readonly name: string | undefined;
        readonly sameName: boolean;
        readonly state: 'ready' | 'exists';
      }
    | undefined;
  /** A merge patch that is applied to each target before it is deleted. */
  readonly prepare: Fields | undefined;
  readonly removeFinalizers: readonly string[];
}
