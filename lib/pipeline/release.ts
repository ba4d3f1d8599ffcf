import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readDeleteHooks } from '../history/hooks.ts';
import { completeInput, type Input, type InputOptions, loadInput } from '../input/load.ts';
import { decryptEjsonSecret } from '../input/secrets/ejson.ts';
import { readText } from '../input/text.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import type { ReleaseReader } from '../observe/cluster.ts';
import { Prefetcher } from '../observe/prefetch.ts';
import type { ReleaseState } from '../observe/release-state.ts';
import { withSelectorLabels } from '../plan/desired/scope.ts';
import type { Policy, Step } from '../plan/types.ts';
import { QueuePlace } from '../release/queue.ts';
import { coreApi } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import { type Manifest, referenceTo } from '../resource/resource.ts';
import type { Reporting } from '../session.ts';

/** One run's handle on one release in one cluster. */
export interface Release extends ReleaseReader {
  /** This run's place among the runs that want the release's lock. */
  readonly queue: QueuePlace;
  /** The values of the input that SOPS has decrypted. */
  readonly decryptedValues: string[];
  /** What the releases that this one `needs` are to write first. */
  readonly stepsOfNeeds?: readonly Step[];
}

/** Returns the manifests to plan with, given what the cluster holds. */
export type ManifestSource = (state: ReleaseState) => Promise<readonly Manifest[]>;

/** Starts a run on a release, and starts reading that release from the cluster. */
export function openRelease(shared: Client, policy: Policy, reporting: Reporting, startedAt = Date.now()): Release {
  const client = shared.forRelease(reporting.warn);
  const queue = new QueuePlace(client, policy.release, startedAt);
  return { ...reporting, client, policy, queue, decryptedValues: [], prefetcher: new Prefetcher(client, policy) };
}

/** Loads a release's input. For a teardown, that is the delete hooks of its last revision. */
export async function loadFor(release: Release, options: InputOptions): Promise<Input> {
  const { policy, prefetcher, signal, warn, addSecretValues, decryptedValues } = release;
  if (policy.mode === 'teardown')
    return inputOf(await readDeleteHooks(release, (await prefetcher.peekReleaseState()).record));
  const onDecrypted = (values: readonly string[]): void => {
    addSecretValues(values);
    for (const value of values) decryptedValues.push(value);
  };
  const builtIn = { release: policy.release.name, ...options.builtIn };
  const namespace = policy.allowedScope === 'cluster-scoped' ? undefined : policy.release.namespace;
  return loadInput({ ...options, namespace, builtIn, signal, onDecrypted }, warn);
}

export function inputOf(manifests: readonly Manifest[]): Input {
  return { manifests, charts: [], generatedNames: [] };
}

/**
 * Renders the input's charts, and gets everything ready for planning. A chart is rendered again after any other run of
 * the release, since that may have generated the password that the chart looks up.
 */
export async function prepareInput(release: Release, input: Input): Promise<ManifestSource> {
  if (input.charts.length === 0) {
    const isStored = release.policy.mode === 'teardown' || release.policy.restores !== undefined;
    const manifests = await prepareManifests(release, isStored ? input.manifests : completeInput(input, []));
    return () => Promise.resolve(manifests);
  }
  const { renderForCluster } = await import('../charts/render.ts');
  const render = async (state: Promise<ReleaseState>): Promise<{ after: string; manifests: readonly Manifest[] }> => {
    const ofCharts = await Promise.all(input.charts.map((chart) => renderForCluster(release, chart, state)));
    return {
      after: lastRunOf(await state),
      manifests: await prepareManifests(release, completeInput(input, ofCharts.flat())),
    };
  };
  let rendering = await render(release.prefetcher.peekReleaseState());
  return async (state) => {
    if (rendering.after !== lastRunOf(state)) rendering = await render(Promise.resolve(state));
    return rendering.manifests;
  };
}

function lastRunOf({ record }: ReleaseState): string {
  return `${record.lastRunId} ${record.lock ? 'running' : 'ended'}`;
}

/** Decrypts the manifests' Secrets, and from then on no output shows those. */
async function prepareManifests(release: Release, loaded: readonly Manifest[]): Promise<readonly Manifest[]> {
  const { policy, prefetcher, addSecrets, emit } = release;
  prefetcher.prefetchForInput(loaded);
  const labelled = loaded.map((manifest) => withSelectorLabels(manifest, policy));
  const manifests = policy.mode === 'deploy' ? await decryptEjson(release, labelled) : labelled;
  addSecrets(manifests.map(({ body }) => body));
  emit({ type: 'stage', stage: 'observe', objects: manifests.length });
  return manifests;
}

/** Decrypts the ejson Secrets whose key is in the Secret `ejson-keys` or in `$EJSON_KEYDIR`. The others stay sealed. */
async function decryptEjson({ client, policy }: Release, manifests: readonly Manifest[]): Promise<readonly Manifest[]> {
  if (!manifests.some(({ encryptedData }) => encryptedData)) return manifests;
  const reference = referenceTo(coreApi('Secret'), policy.release.namespace, 'ejson-keys');
  const keys = await client.get(reference).catch(ignoring(403));
  const privateKeyFor = (publicKey: string): string | undefined => {
    const stored = valueAt(keys, 'data', publicKey);
    if (typeof stored === 'string') return Buffer.from(stored, 'base64').toString();
    const path = process.env.EJSON_KEYDIR && join(process.env.EJSON_KEYDIR, publicKey);
    return path && existsSync(path) ? readText(path) : undefined;
  };
  const decrypt = async (manifest: Manifest): Promise<Manifest> => {
    const privateKey = manifest.encryptedData && privateKeyFor(manifest.encryptedData.publicKey);
    return privateKey === undefined ? manifest : decryptEjsonSecret(manifest, privateKey);
  };
  return Promise.all(manifests.map(decrypt));
}
