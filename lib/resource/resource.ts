import { type InputError, inputErrorAt } from '../errors.ts';
import type { Settings } from './annotations.ts';
import { type ApiResource, type Identity, identityKey, kindKey, nameOf } from './identity.ts';
import type { Fields, KubeObject, Labels, StoredObject } from './object.ts';

/** A release's record is the ConfigMap of this prefix and its name. That is stored in clusters, so it can't change. */
export const RECORD_PREFIX = 'davit.';

/** One object of the input, ready to send. Only the cluster can say whether it belongs in a namespace. */
export interface Manifest {
  readonly body: KubeObject;
  /** `file:line` */
  readonly source: string;
  readonly settings: Settings;
  /** The name that it gets in this run, if it has only a `generateName`. */
  readonly generatedName?: string;
  /** True if it was read as plain YAML or JSON, which another program, such as `helm template`, may have written. */
  readonly isPlain?: boolean;
  readonly isFromEjson?: boolean;
  /** Present if the object is a Retirement. */
  readonly retirement?: RetirementSpec;
  /** Present if the object is a Secret that lacks these entries of `data` until they are decrypted. */
  readonly sealed?: { readonly publicKey: string; readonly boxes: Labels };
}

/** Enough to address an object on the server. */
export interface Reference {
  readonly id: Identity;
  readonly api: ApiResource;
}

/** A manifest with its place in a cluster. */
export interface Resource extends Manifest, Reference {
  /** Its template has only a `generateName`, so its name is new in every run. */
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

/** An error that starts with the object's place and name. */
export function manifestError({ body, source }: Pick<Manifest, 'body' | 'source'>, problem: string): InputError {
  const name = body.metadata.name ?? body.metadata.generateName ?? '';
  return inputErrorAt(source, `${nameOf({ kind: body.kind, name })}: ${problem}`);
}

export function isRecord(id: Pick<Identity, 'group' | 'kind' | 'name'>): boolean {
  return kindKey(id) === 'ConfigMap' && id.name.startsWith(RECORD_PREFIX);
}

/** Makes the function that refuses an identity which it has been shown before. */
export function duplicateChecker(): (id: Identity, manifest: Manifest) => void {
  const sources = new Map<string, string>();
  return (id, manifest) => {
    const twin = sources.get(identityKey(id));
    if (twin !== undefined) throw manifestError(manifest, `it is also defined at ${twin}. Remove one of the two.`);
    sources.set(identityKey(id), manifest.source);
  };
}

export interface FinishedJob {
  /** The digest of its `spec`. */
  readonly spec: string;
  /** False if nobody waited for it, so that it may have failed. */
  readonly hasSucceeded: boolean;
}

/** By `identityKey`, the Jobs that have run and that have a TTL. Once that has removed one, nothing else tells of it. */
export type FinishedJobs = Readonly<Record<string, FinishedJob>>;

/** What a Retirement asks for: to delete its targets once their successor is up. It is never sent to the cluster. */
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
  /** A merge patch that every target gets first. */
  readonly prepare: Fields | undefined;
  readonly removeFinalizers: readonly string[];
}
