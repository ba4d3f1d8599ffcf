import { isInCrdsFolder } from '../input/files.ts';
import { loadChart } from '../input/load.ts';
import type { LoadedManifest } from '../input/manifests.ts';
import type { Chart } from '../input/sources/chart.ts';
import { ProgramError } from '../input/sources/program.ts';
import { apisDefinedBy } from '../kinds/custom-resource-definition.ts';
import { rulesOf } from '../kinds/index.ts';
import { ignoring } from '../kube/api-error.ts';
import type { ReleaseState } from '../observe/release-state.ts';
import type { Policy } from '../plan/types.ts';
import { hasSucceeded } from '../release/record.ts';
import type { Discovery } from '../resource/discovery.ts';
import { isHook } from '../resource/hooks.ts';
import { type ApiResource, coreApi, groupVersionKindOf, identityKey, kindKey } from '../resource/identity.ts';
import { keepMarkOf } from '../resource/keep-annotations.ts';
import { type Manifest, type Reference, referenceTo } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import type { Session } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';
import { summarizeNames } from '../util/text.ts';
import { withClusterView } from './cluster-view.ts';
import { withForeignServicesMarked } from './services.ts';

/** Each pass can reveal kinds whose CRDs are not installed yet, and a chart may render more once it sees those. */
const MAX_PASSES = 4;

/** A run that renders charts for its release. */
export interface ChartRenderer extends Session {
  readonly policy: Policy;
}

/** What was requested alongside the release's state, so that Helm need not wait for it. */
interface ServerFacts {
  readonly version: unknown;
  /** The names of Helm's own releases in the namespace. */
  readonly helmReleases: readonly string[];
}

/** Renders a chart as Helm would for an install or an upgrade in this cluster, whichever of the two this run is. */
export async function renderForCluster(
  run: ChartRenderer,
  chart: Chart,
  reading: Promise<ReleaseState>,
): Promise<LoadedManifest[]> {
  const [state, { version, helmReleases }] = await Promise.all([reading, readServerFacts(run)]);
  const { record, discovery } = state;
  const render = (isUpgrade: boolean): Promise<LoadedManifest[]> =>
    renderWithCrds(run, chart, { discovery, version, isUpgrade });
  if (record.charts?.includes(chart.releaseName)) return render(true);
  const isKnownToHelm = helmReleases.includes(chart.releaseName);
  if (record.scopes.length === 0 && !isKnownToHelm) {
    if (helmReleases.length > 0 && run.policy.release.name === 'default') {
      run.warn(
        `${chart.path} is installed anew, as ${chart.releaseName}. Helm has these releases in the namespace: ${summarizeNames(helmReleases, 8)}. ` +
          'To take one of them over instead, pass its name to --release.',
      );
    }
    return render(false);
  }

  // The release exists, but this chart may be new in it. Some charts fail as an upgrade if their Secret is missing.
  const upgrade = await render(true).catch((error: unknown) => {
    if (error instanceof ProgramError) return error;
    throw error;
  });
  if (!(upgrade instanceof ProgramError)) return (await isDeployed(run, upgrade, state)) ? upgrade : render(false);
  const install = await render(false);
  if ((isKnownToHelm || hasSucceeded(record)) && (await isDeployed(run, install, state))) throw upgrade;
  return install;
}

async function readServerFacts({ client, policy }: ChartRenderer): Promise<ServerFacts> {
  const labelSelector = formatSelector({ owner: 'helm' });
  const query = { api: coreApi('Secret'), namespace: policy.release.namespace, labelSelector, metadataOnly: true };
  const [{ body: version }, helmRevisions] = await Promise.all([
    client.transport.send({ method: 'GET', path: '/version' }),
    client.list(query).catch(ignoring(400, 403)),
  ]);
  return {
    version,
    helmReleases: [...new Set(helmRevisions?.items.flatMap(({ metadata }) => metadata.labels?.name ?? []))],
  };
}

/** Checks whether any of a chart's objects exists. Those that outlive an uninstall say nothing. */
async function isDeployed(
  { client, policy }: ChartRenderer,
  manifests: readonly Manifest[],
  { record, discovery }: ReleaseState,
): Promise<boolean> {
  const telling = manifests.flatMap((manifest): Reference[] => {
    const { body } = manifest;
    const [api] = discovery.kinds.get(kindKey(groupVersionKindOf(body))) ?? [];
    const mayOutlive =
      isHook(body) || keepMarkOf(body.metadata) !== undefined || rulesOf(body).dataLossRisk !== undefined;
    if (api === undefined || mayOutlive || body.metadata.name === undefined) return [];
    return [
      referenceTo(api, api.namespaced ? body.metadata.namespace || policy.release.namespace : '', body.metadata.name),
    ];
  });
  if (telling.length === 0) return hasSucceeded(record);
  if (telling.some(({ id }) => record.members?.[identityKey(id)] !== undefined)) return true;
  const found = await mapConcurrently(telling, (reference) =>
    client.get(reference, { metadataOnly: true }).catch(ignoring(403)),
  );
  return found.some((object) => object !== undefined);
}

/**
 * Renders a chart as if its CRDs were installed. Helm installs `crds/` before it renders, and refuses an object whose
 * kind it can't find. Whether such a kind really comes with the run is for the plan to check.
 */
async function renderWithCrds(
  run: ChartRenderer,
  chart: Chart,
  { discovery, version, isUpgrade }: { discovery: Discovery; version: unknown; isUpgrade: boolean },
): Promise<LoadedManifest[]> {
  const { policy, signal, warn } = run;
  const limits = { signal, globalTimeoutSeconds: policy.globalTimeoutSeconds };
  const apis = new Map([...discovery.kinds.values()].flat().map((api) => [keyOf(api), api]));
  const addMissing = (wanted: readonly ApiResource[]): boolean => {
    const missing = wanted.filter((api) => !apis.has(keyOf(api)));
    for (const api of missing) apis.set(keyOf(api), api);
    return missing.length > 0;
  };
  return retry({}, async (passes) => {
    const view = { apis: [...apis.values()], version, expectsMissingObjects: !isUpgrade };
    try {
      const manifests = await withClusterView(run, view, (server) =>
        loadChart(chart, { namespace: policy.release.namespace, isUpgrade, server }, limits, warn),
      );
      const crds = policy.skipCrds ? [] : manifests.filter(({ source }) => isInCrdsFolder(source));
      return passes < MAX_PASSES && addMissing(apisDefinedBy(crds)) ? TRY_AGAIN : withForeignServicesMarked(manifests);
    } catch (error) {
      if (passes < MAX_PASSES && error instanceof ProgramError && addMissing(unknownKindsIn(error.stderr)))
        return TRY_AGAIN;
      throw error;
    }
  });
}

function keyOf(api: ApiResource): string {
  return `${kindKey(api)}/${api.version}`;
}

/** Returns a stand-in for each kind that Helm could not find, in an object or in a `lookup`. Nothing is stored at its path. */
function unknownKindsIn(stderr: string): ApiResource[] {
  const patterns = [
    /no matches for kind "(?<kind>[^"]+)" in version "(?<apiVersion>[^"]+)"/g,
    /unable to get apiresource from unstructured: (?<apiVersion>\S+), Kind=(?<kind>\w+)/g,
  ];
  return patterns
    .flatMap((pattern) => [...stderr.matchAll(pattern)])
    .map(({ groups: { kind = '', apiVersion = '' } = {} }) => ({
      ...groupVersionKindOf({ apiVersion, kind }),
      plural: `${kind.toLowerCase()}s`,
      namespaced: true,
      verbs: ['get', 'list'],
      hasStatus: false,
    }));
}
