import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import pMap from 'p-map';
import * as v from 'valibot';
import { ClusterError } from '../errors.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import {
  DEFAULT_HISTORY_LIMIT,
  MAX_HISTORY_LIMIT,
  REVISION_ENTRY,
  REVISION_RESULT,
  type RevisionEntry,
  type RevisionIndex,
} from '../release/revision-index.ts';
import { coreApi } from '../resource/identity.ts';
import { isFields, type KubeObject, type Labels, type StoredObject, valueAt } from '../resource/object.ts';
import { type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import { HISTORY_LABEL, isReleaseStorage, liveObject, RECORD_PREFIX, referenceTo } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import type { RevisionContent } from './content.ts';

// A revision's content is gzipped JSON, split over as many Secrets as it needs. All that is written here is a stored
// format, which every later release of davit must be able to read.

const FORMAT = 1;
const SECRET_TYPE = 'davit.dev/revision';
const NUMBER_LABEL = 'davit.dev/revision';
const HEADER_ANNOTATION = 'davit.dev/revision';
/** JSON.parse would round an integer above 2^53, so one is stored as a map with this key and its digits. */
const BIG_INTEGER_KEY = 'davit.dev/integer';
/** A Secret holds 1 MiB. */
const PART_BYTES = 900 * 1024;
/** Far above the limit of the input. It stops a forged revision from filling the memory. */
const MAX_CONTENT_BYTES = 256 * 1024 * 1024;
/** Each part is a request of more than a megabyte, which must not crowd out the deploy's own writes. */
const CONCURRENT_PARTS = 4;

const SECRET = coreApi('Secret');

/** Each Secret describes itself, so that the list of revisions can be rebuilt if the record is lost. */
const HEADER = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    format: v.literal(FORMAT),
    part: v.number(),
    parts: v.number(),
    entry: REVISION_ENTRY,
    /** A revision is stored before its own result is known, so it has those of the earlier ones, by number. */
    earlier: v.record(v.string(), v.object({ result: REVISION_RESULT, isRolledBack: v.optional(v.boolean()) })),
  }),
);
const ANY_HEADER = v.pipe(v.string(), v.parseJson(), v.object({ format: v.number() }));

const IDENTITY = v.object({ group: v.string(), kind: v.string(), namespace: v.string(), name: v.string() });
const BODY = v.custom<KubeObject>(
  (body) =>
    isFields(body) && typeof body.apiVersion === 'string' && typeof body.kind === 'string' && isFields(body.metadata),
);
const CONTENT = v.object({
  objects: v.array(v.object({ id: IDENTITY, body: BODY })),
  untouched: v.array(IDENTITY),
  adopted: v.array(IDENTITY),
  hooks: v.optional(v.array(BODY), []),
  secretTexts: v.array(v.string()),
});

type Header = v.InferOutput<typeof HEADER>;

/** A revision's Secrets are missing, incomplete or changed. */
export class DamagedRevisionError extends ClusterError {}

/** The Secrets that hold one release's revisions. */
export class RevisionStore {
  readonly #client: Client;
  readonly #release: ReleaseId;

  constructor(client: Client, release: ReleaseId) {
    this.#client = client;
    this.#release = release;
  }

  /** Stores the content of `entry`, which is the newest of `revisions`. */
  async write(
    entry: RevisionEntry,
    revisions: readonly RevisionEntry[],
    content: RevisionContent,
    labels: Labels,
  ): Promise<void> {
    const bytes = await promisify(gzip)(JSON.stringify(content, encodeBigInteger));
    const parts = Math.ceil(bytes.length / PART_BYTES);
    const earlier = revisions
      .filter(({ number }) => number < entry.number)
      .map(({ number, result, isRolledBack }) => [number, { result, isRolledBack }] as const);
    const writePart = async (part: number): Promise<void> => {
      const header: Header = { format: FORMAT, part, parts, entry, earlier: Object.fromEntries(earlier) };
      const name = `${this.#namePrefixOf(entry)}${part}`;
      const metadata = {
        name,
        labels: { ...labels, [HISTORY_LABEL]: this.#release.name, [NUMBER_LABEL]: String(entry.number) },
        annotations: { [HEADER_ANNOTATION]: JSON.stringify(header) },
      };
      const data = { content: bytes.toString('base64', (part - 1) * PART_BYTES, part * PART_BYTES) };
      const secret = { apiVersion: 'v1', kind: 'Secret', type: SECRET_TYPE, metadata, data };
      // The name is unique, so a conflict is with this very request, repeated after its response was lost.
      await this.#client.create(referenceTo(SECRET, this.#release.namespace, name), secret).catch(ignoring(409));
    };
    await pMap(
      Array.from({ length: parts }, (_, index) => index + 1),
      writePart,
      { concurrency: CONCURRENT_PARTS },
    );
  }

  async read(entry: RevisionEntry): Promise<RevisionContent> {
    const name = `Revision ${entry.number} of ${releaseKey(this.#release)}`;
    const listed = await this.#list({ metadataOnly: false, number: entry.number });
    const secrets = listed.filter((secret) => this.holds(entry, secret));
    const format = Math.max(...secrets.map(formatOf));
    if (format > FORMAT)
      throw new ClusterError(`${name} has format ${format}, and this davit reads up to ${FORMAT}. Upgrade davit.`);

    const byPart = new Map(secrets.map((secret) => [headerOf(secret)?.part, secret]));
    const first = byPart.get(1);
    const parts = first && headerOf(first)?.parts;
    if (parts !== byPart.size)
      throw new DamagedRevisionError(`${name} can't be read: some of its Secrets are missing or damaged.`);
    try {
      const chunks = Array.from(
        { length: parts },
        (_, index) => valueAt(byPart.get(index + 1), 'data', 'content') as string,
      );
      const bytes = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk, 'base64')));
      const text = String(await promisify(gunzip)(bytes, { maxOutputLength: MAX_CONTENT_BYTES }));
      return v.parse(CONTENT, JSON.parse(text, text.includes(BIG_INTEGER_KEY) ? decodeBigInteger : undefined));
    } catch {
      // The cause is left out, because a parser's message quotes the text, which holds Secrets.
      throw new DamagedRevisionError(`${name} can't be read: the data in its Secrets is damaged.`);
    }
  }

  /** Lists the metadata of all the Secrets, including those that a killed run has left behind. */
  listSecrets(): Promise<StoredObject[]> {
    return this.#list({ metadataOnly: true });
  }

  /** Checks whether this Secret is a part of this revision. */
  holds(entry: RevisionEntry, secret: StoredObject): boolean {
    return secret.metadata.name.startsWith(this.#namePrefixOf(entry));
  }

  async delete(secrets: readonly StoredObject[]): Promise<void> {
    await mapConcurrently(secrets, (secret) =>
      this.#client.delete(liveObject(SECRET, secret), 'Background', { anyVersion: true }),
    );
  }

  /** Rebuilds the list of revisions from their Secrets. It is empty for a release that has none. */
  async rebuildIndex(): Promise<RevisionIndex> {
    const secrets = await this.listSecrets();
    if (secrets.some((secret) => formatOf(secret) > FORMAT)) {
      throw new ClusterError(`The revisions of ${releaseKey(this.#release)} have a newer format. Upgrade davit.`);
    }
    const headers = secrets.flatMap((secret) => headerOf(secret) ?? []).sort((a, b) => a.entry.number - b.entry.number);
    const entries = new Map(headers.map(({ entry }) => [entry.number, entry]));
    const { earlier = {} } = headers.at(-1) ?? {};
    const revisions = [...entries.values()].map((entry): RevisionEntry => ({
      ...entry,
      result: 'unknown',
      ...earlier[entry.number],
    }));
    return {
      revisions,
      isCurrent: false,
      limit: Math.min(Math.max(DEFAULT_HISTORY_LIMIT, revisions.length), MAX_HISTORY_LIMIT),
    };
  }

  async #list({ metadataOnly, number }: { metadataOnly: boolean; number?: number }): Promise<StoredObject[]> {
    const { namespace, name } = this.#release;
    const labels = { [HISTORY_LABEL]: name, ...(number !== undefined && { [NUMBER_LABEL]: String(number) }) };
    const { items } = await this.#client.list({
      api: SECRET,
      namespace,
      metadataOnly,
      labelSelector: formatSelector(labels),
    });
    // A label can be copied, as by a tool that mirrors Secrets. A copy under another name is not davit's to delete.
    return items.filter(
      (secret) =>
        isReleaseStorage(liveObject(SECRET, secret).id) && secret.metadata.name.startsWith(`${RECORD_PREFIX}${name}.v`),
    );
  }

  #namePrefixOf({ number, id }: RevisionEntry): string {
    return `${RECORD_PREFIX}${this.#release.name}.v${number}.${id}.`;
  }
}

function headerOf({ metadata }: StoredObject): Header | undefined {
  const { success, output } = v.safeParse(HEADER, metadata.annotations?.[HEADER_ANNOTATION]);
  return success ? output : undefined;
}

/** Returns 0 if the Secret's header is damaged. */
function formatOf({ metadata }: StoredObject): number {
  const { success, output } = v.safeParse(ANY_HEADER, metadata.annotations?.[HEADER_ANNOTATION]);
  return success ? output.format : 0;
}

function encodeBigInteger(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? { [BIG_INTEGER_KEY]: String(value) } : value;
}

function decodeBigInteger(_key: string, value: unknown): unknown {
  const digits = valueAt(value, BIG_INTEGER_KEY);
  return typeof digits === 'string' && /^-?\d{16,}$/.test(digits) ? BigInt(digits) : value;
}
