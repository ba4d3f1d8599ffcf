import type { Warn } from '../../events.ts';
import { type Fields, isFields, isSecret, valueAt } from '../../resource/object.ts';
import type { Manifest } from '../../resource/resource.ts';
import { closestMatch } from '../../util/text.ts';
import { encryptedError, pathToEncrypted } from '../secrets/sops.ts';
import type { Layer } from './bindings.ts';
import { type KeyPath, overlap } from './reads.ts';

/** One value of a layer that is not a map with further keys. */
interface Leaf {
  readonly path: KeyPath;
  readonly value: unknown;
  readonly layer: Layer;
}

const SECRET_NAME = /pass|pwd|secret|token|key|credential|auth|dsn|ur[il]/i;

/** Watches which bindings the templates read, to refuse the encrypted ones and to warn of the unused ones. */
export class BindingUse {
  readonly #encrypted: readonly Leaf[];
  readonly #typed: readonly Leaf[];
  #unread: readonly Leaf[];
  readonly #readNames = new Set<string>();

  constructor(layers: readonly Layer[], values: Fields) {
    const leaves = layers.flatMap((layer) => leavesOf(layer.values, [], layer));
    const isInForce = ({ path, value }: Leaf): boolean => valueAt(values, ...path) === value;
    this.#encrypted = leaves.filter((leaf) => pathToEncrypted(leaf.value) !== undefined && isInForce(leaf));
    this.#typed = leaves.filter(({ layer }) => layer.isTyped);
    this.#unread = this.#typed;
  }

  /** Takes note of what one template reads. Finding that out takes time, so it is done only while it matters. */
  noteReads(template: string, findPaths: () => readonly KeyPath[]): void {
    if (this.#unread.length === 0 && this.#encrypted.length === 0) return;
    const paths = findPaths();
    const isRead = (leaf: Leaf): boolean => paths.some((path) => overlap(path, leaf.path));
    const encrypted = this.#encrypted.find(isRead);
    if (encrypted) {
      throw encryptedError(`${encrypted.layer.origin}: ${encrypted.path.join('.')}, which ${template} reads,`);
    }
    this.#unread = this.#unread.filter((leaf) => !isRead(leaf));
    for (const path of paths) this.#readNames.add(path.join('.'));
  }

  /** Warns of each binding on the command line that no template read. Its name is probably mistyped. */
  warnOfUnread(manifests: readonly Manifest[], warn: Warn): void {
    const messages = this.#unread.map(({ path, layer }) => {
      if (this.#mayContinueSecret(layer, manifests)) {
        return `${layer.origin}: no template reads this binding. If it is the rest of the value before it, quote that pair whole: "key=a,b".`;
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

  /** A comma cuts `password=ab,cd=ef` into two pairs, and the second one's name is then part of the password. */
  #mayContinueSecret({ earlierPairs = [] }: Layer, manifests: readonly Manifest[]): boolean {
    return this.#typed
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
