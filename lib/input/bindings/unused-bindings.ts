import type { Warn } from '../../events.ts';
import { type Fields, isFields, isSecret, valueAt } from '../../resource/object.ts';
import type { Manifest } from '../../resource/resource.ts';
import { closestMatch } from '../../util/text.ts';
import { encryptedError, pathToEncrypted } from '../secrets/sops.ts';
import type { Layer } from './bindings.ts';
import { type KeyPath, overlap } from './reads.ts';

/** A scalar, list or empty map in a layer. */
interface Leaf {
  readonly path: KeyPath;
  readonly value: unknown;
  readonly layer: Layer;
}

const SECRET_NAME = /pass|pwd|secret|token|key|credential|auth|dsn|ur[il]/i;

/** Tracks which bindings the templates read, to refuse encrypted ones that are read and to warn about unused ones. */
export class BindingUse {
  readonly #encrypted: readonly Leaf[];
  readonly #commandLine: readonly Leaf[];
  #unread: readonly Leaf[];
  readonly #readNames = new Set<string>();

  constructor(layers: readonly Layer[], values: Fields) {
    const leaves = layers.flatMap((layer) => leavesOf(layer.values, [], layer));
    const isEffective = ({ path, value }: Leaf): boolean => valueAt(values, ...path) === value;
    this.#encrypted = leaves.filter((leaf) => pathToEncrypted(leaf.value) !== undefined && isEffective(leaf));
    this.#commandLine = leaves.filter(({ layer }) => layer.isFromCommandLine);
    this.#unread = this.#commandLine;
  }

  /**
   * Records the bindings that one template reads. `findPaths` is slow, so it is skipped when nothing is left to check.
   */
  noteReads(template: string, findPaths: () => readonly KeyPath[]): void {
    if (this.#unread.length === 0 && this.#encrypted.length === 0) return;
    const paths = findPaths();
    const isRead = (leaf: Leaf): boolean => paths.some((path) => overlap(path, leaf.path));
    const encrypted = this.#encrypted.find(isRead);
    if (encrypted) {
      const { origin, isFile } = encrypted.layer;
      const subject = `${encrypted.path.join('.')}, which ${template} reads,`;
      throw isFile ? encryptedError(subject, origin) : encryptedError(`${origin}: ${subject}`);
    }
    this.#unread = this.#unread.filter((leaf) => !isRead(leaf));
    for (const path of paths) this.#readNames.add(path.join('.'));
  }

  /** Warns about each command-line binding that no template read, since its name is probably mistyped. */
  warnOfUnread(manifests: readonly Manifest[], warn: Warn): void {
    const messages = this.#unread.map(({ path, layer }) => {
      if (this.#mayContinueSecret(layer, manifests)) {
        return `${layer.origin}: no template reads this binding. If it is the rest of the value before it, quote that whole pair: "key=a,b".`;
      }
      const name = path.join('.');
      const nearest = closestMatch(
        name,
        [...this.#readNames].filter((read) => read !== name),
      );
      const advice = nearest === undefined ? 'Check its spelling, or remove it.' : `Did you mean ${nearest}?`;
      return `--bindings: no template reads ${name}. ${advice}`;
    });
    for (const message of new Set(messages)) warn(message);
  }

  /**
   * Checks whether this pair may be the tail of a secret. `password=ab,cd=ef` is split into two pairs, and the name of
   * the second is then part of the password.
   */
  #mayContinueSecret({ earlierPairs = [] }: Layer, manifests: readonly Manifest[]): boolean {
    return this.#commandLine
      .filter(({ layer }) => earlierPairs.includes(layer))
      .some(({ path, value }) => SECRET_NAME.test(path.join('.')) || isInSecret(value, manifests));
  }
}

function leavesOf(value: unknown, path: KeyPath, layer: Layer): Leaf[] {
  const entries = isFields(value) ? Object.entries(value) : [];
  if (entries.length === 0) return path.length === 0 ? [] : [{ path, value, layer }];
  return entries.flatMap(([key, child]) => leavesOf(child, [...path, key], layer));
}

function isInSecret(value: unknown, manifests: readonly Manifest[]): boolean {
  return manifests
    .flatMap(({ body }) => (isSecret(body) && isFields(body.data) ? Object.values(body.data) : []))
    .some((encoded) => Buffer.from(String(encoded), 'base64').includes(String(value)));
}
