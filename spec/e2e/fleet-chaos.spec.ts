// Deploys an environment to three clusters, while runs are killed, clusters go away, and versions or checks are bad.
// `npm run chaos` plays 200 rounds.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import type { AuditEntry } from '../sandbox/audit.ts';
import { type Fault, type Intercept, startFaultProxy } from '../sandbox/proxy.ts';
import { dice, type Dice } from '../support/dice.ts';
import { newFleet, type Sandboxes, withThreeClusters } from '../support/fleet.ts';
import { mergeKubeconfigs } from '../support/kubeconfigs.ts';
import { annotated, behaving, claim, configMap, deployment, labelled, pods } from '../support/objects.ts';
import { exited } from '../support/stage.ts';

const FIRST_SEED = Number(process.env.DAVIT_CHAOS_SEED || 1);
const ROUNDS = Number(process.env.DAVIT_CHAOS_ROUNDS || 1);
/** About as many requests as one cluster gets in each stage of a run, so that a disruption can come at any point. */
const REQUESTS = { planning: 50, writing: 80 };

const CLUSTERS = ['eu', 'us', 'ap'];
const WAVES = [
  [['eu'], ['us', 'ap']],
  [['eu', 'us'], ['ap']],
  [['ap'], ['eu'], ['us']],
];
const DISRUPTIONS = ['SIGKILL', 'SIGINT', 'brief outage', 'lasting outage', 'none'] as const;
/** davit would retry a dropped connection for 60 s. It gives up at once if it is told to wait longer than that. */
const UNAVAILABLE: Fault = { status: 503, headers: { 'retry-after': 3600 } };

const RELEASES = {
  db: [configMap('db', { data: { key: '{{v}}' } }), configMap('constant')],
  shop: [
    configMap('shop', { data: { key: '{{v}}' } }),
    // Each version prunes the one before it.
    configMap('version-{{v}}'),
    deployment('web', pods(annotated({ version: '{{v}}' })), pods(behaving('{{behaviour}}'))),
  ],
};
/** It is only in the first version, and a guard must keep it afterwards. */
const GUARDED = claim('data', annotated({ 'davit.dev/verify': 'false' }));
const STRANGERS = [configMap('stranger'), configMap('lookalike', labelled({ 'davit.dev/release': 'shop' }))];
const MAY_BE_DELETED = / (configmaps\/version-\d+|secrets\/davit\.\S+)$/;

/** It comes with request number `at` to `cluster` in that stage, if there are that many. A brief outage lasts `ms`. */
type Disruption = {
  kind: (typeof DISRUPTIONS)[number];
  cluster: string;
  stage: keyof typeof REQUESTS;
  at: number;
  ms: number;
};
/** One run of `deploy --env`. */
type Move = {
  version: number;
  rollbackOnFailure: boolean;
  defect?: { kind: 'bad version' | 'failing check'; cluster: string };
  disruption?: Disruption;
};
type Round = { sandboxes: Sandboxes; fleet: ReturnType<typeof newFleet>; waves: string[][]; story: string[] };

const clustersBefore = ({ waves }: Round, cluster: string) =>
  waves.slice(0, waves.map((wave) => wave.includes(cluster)).indexOf(true)).flat();
const isWrite = ({ verb, uri }: Pick<AuditEntry, 'verb' | 'uri'>) =>
  !['get', 'list', 'watch'].includes(verb) && !/dryRun=|selfsubject/.test(uri);
/** Returns what `stateOf` gives for a cluster that runs this version. */
const running = (version: number) => ({
  db: `${version}`,
  shop: `${version}`,
  web: `${version}`,
  isWebReady: true,
  versions: [`version-${version}`],
});

/** Returns one move for each disruption, in random order. The move without a disruption always has a defect. */
function movesOf(roll: Dice): Move[] {
  const remaining = new Set(DISRUPTIONS);
  return DISRUPTIONS.map((_, index): Move => {
    const kind = roll.pick(remaining);
    remaining.delete(kind);
    // A defect in an earlier wave would end the run before its disruption, so the two share a cluster.
    const cluster = roll.pick(CLUSTERS);
    const defect = { kind: roll.pick(['bad version', 'failing check'] as const), cluster };
    const stage = roll.chance(0.15) ? 'planning' : 'writing';
    const moment = { cluster, stage, at: roll.upTo(REQUESTS[stage]), ms: roll.upTo(300) } as const;
    return {
      version: index + 2,
      rollbackOnFailure: roll.chance(0.5),
      ...((kind === 'none' || roll.chance(0.3)) && { defect }),
      ...(kind !== 'none' && { disruption: { kind, ...moment } }),
    };
  });
}

function configure({ fleet, waves }: Round, { version, rollbackOnFailure, defect }: Move): void {
  const has = (kind: string, cluster: string) => defect?.kind === kind && defect.cluster === cluster;
  const bindingsOf = (cluster) => [{ v: version, behaviour: has('bad version', cluster) ? 'non-root' : 'run' }];
  fleet.configure({
    releases: { shop: { needs: ['db'] } },
    clusters: Object.fromEntries(CLUSTERS.map((cluster) => [cluster, { bindings: bindingsOf(cluster) }])),
    environment: { waves, rollbackOnFailure, check: ['./check'], failureGraceSeconds: 0 },
  });
  const failing = CLUSTERS.find((cluster) => has('failing check', cluster));
  fleet.setCheck(`test "$DAVIT_CLUSTER" != "${failing ?? ''}" && touch "passed-$DAVIT_CLUSTER-${version}"`);
}

const hasPassedCheck = ({ fleet }: Round, cluster: string, version: number) =>
  existsSync(join(fleet.folder, `passed-${cluster}-${version}`));

async function objectsOn({ sandboxes, fleet }: Round, cluster: string) {
  const lists = await Promise.all([
    fleet.request(cluster, 'GET', '/configmaps'),
    fleet.request(cluster, 'GET', '/persistentvolumeclaims'),
    sandboxes[cluster].request('GET', `/apis/apps/v1/namespaces/${fleet.namespace}/deployments`),
  ]);
  return Object.fromEntries(lists.flatMap(({ body }) => body.items).map((item) => [item.metadata.name, item]));
}

async function stateOf(round: Round, cluster: string) {
  const objects = await objectsOn(round, cluster);
  const { metadata, spec, status } = objects.web ?? {};
  return {
    db: objects.db?.data.key,
    shop: objects.shop?.data.key,
    web: spec?.template.metadata.annotations.version,
    isWebReady:
      status !== undefined &&
      status.observedGeneration === metadata.generation &&
      [status.replicas, status.updatedReplicas, status.availableReplicas].every((count) => count === 1),
    versions: Object.keys(objects).filter((name) => name.startsWith('version-')),
  };
}

async function expectEverywhere(round: Round, version: number, when: string): Promise<void> {
  for (const cluster of CLUSTERS) expect(await stateOf(round, cluster), `${cluster}, ${when}`).to.eql(running(version));
}

/** Returns the uids of the objects that no run may delete. One that is being deleted has none. */
async function lastingUids(round: Round) {
  const uids = {};
  for (const cluster of CLUSTERS) {
    const objects = await objectsOn(round, cluster);
    for (const name of ['db', 'constant', 'shop', 'web', 'data', 'stranger', 'lookalike', 'davit.db', 'davit.shop']) {
      const { uid, deletionTimestamp } = objects[name]?.metadata ?? {};
      if (uid && !deletionTimestamp) uids[`${cluster}/${name}`] = uid;
    }
  }
  return uids;
}

/** Makes the locks that a run has left behind stale, which would otherwise take 20 s. */
async function ageLocks(round: Round): Promise<void> {
  for (const cluster of CLUSTERS) {
    for (const { metadata, data } of Object.values(await objectsOn(round, cluster))) {
      if (!data?.lock) continue;
      const managedFields = metadata.managedFields.map((entry) => ({ ...entry, time: '2020-01-01T00:00:00Z' }));
      const patch = { metadata: { managedFields, labels: { aged: metadata.resourceVersion } } };
      await round.fleet.request(cluster, 'PATCH', `/configmaps/${metadata.name}`, patch);
    }
  }
}

/**
 * Runs the deploy through a fault proxy for each cluster. A cluster's first write is held back while the earlier waves
 * are read, and `earlierWaves` has what they were at that moment.
 */
async function runThroughProxies(round: Round, { version, disruption }: Move) {
  const { sandboxes, fleet } = round;
  const earlierWaves = new Map<string, Promise<{ cluster: string; hasPassed: boolean; state: object }[]>>();
  const readEarlierWaves = (later: string) =>
    Promise.all(
      clustersBefore(round, later).map(async (cluster) => ({
        cluster,
        hasPassed: hasPassedCheck(round, cluster, version),
        state: await stateOf(round, cluster),
      })),
    );
  let requests = 0;
  let disruptedAt: number | undefined;

  function disrupt({ kind, cluster, stage, at, ms }: Disruption): Fault {
    const isCounted = stage === 'planning' || earlierWaves.has(cluster);
    if (isCounted && ++requests === at) {
      disruptedAt = Date.now();
      // After a signal, this request still goes on to the server, and may land.
      if (kind === 'SIGKILL' || kind === 'SIGINT') run.kill(kind);
      else proxies[CLUSTERS.indexOf(cluster)].disconnect();
    }
    if (disruptedAt === undefined) return undefined;
    if (kind === 'lasting outage') return UNAVAILABLE;
    return kind === 'brief outage' && Date.now() < disruptedAt + ms ? 'reset' : undefined;
  }
  const interceptFor =
    (cluster: string): Intercept =>
    async ({ method, path }) => {
      if (isWrite({ verb: method.toLowerCase(), uri: path }))
        await earlierWaves.getOrInsertComputed(cluster, readEarlierWaves);
      return cluster === disruption?.cluster ? disrupt(disruption) : undefined;
    };

  const proxies = await Promise.all(CLUSTERS.map((name) => startFaultProxy(sandboxes[name], interceptFor(name))));
  fleet.kubeconfig = mergeKubeconfigs(
    CLUSTERS.map((name, index) => ({
      name,
      kubeconfig: sandboxes[name].kubeconfigFor({ server: proxies[index].server }),
    })),
  );
  const run = fleet.davit('deploy', '--current-sha', `v${version}`, '--allow-mass-prune');
  const result = await run.finally(() => Promise.all(proxies.map(({ stop }) => stop())));
  return { result, earlierWaves, wasDisrupted: disruptedAt !== undefined };
}

/** Plays one move, and checks what must hold after any run. A run that `failed` did so by its defect alone. */
async function attempt(round: Round, move: Move): Promise<'succeeded' | 'failed' | 'disrupted'> {
  const { version, defect, disruption } = move;
  configure(round, move);
  round.story.push(JSON.stringify(move));
  let ended!: Awaited<ReturnType<typeof runThroughProxies>>;
  const writes = await round.fleet.writesDuring(async () => (ended = await runThroughProxies(round, move)));
  const { result, earlierWaves, wasDisrupted } = ended;
  round.story.push(`  ${wasDisrupted ? 'disrupted, ' : ''}exit code ${result.code}, ${writes.length} writes`);

  for (const cluster of CLUSTERS.filter((name) => writes.some((write) => write.startsWith(`${name} `)))) {
    const earlier = clustersBefore(round, cluster);
    expect(earlier, `the clusters before ${cluster}, which was written`).not.to.include(defect?.cluster);
    expect(await earlierWaves.get(cluster), `the earlier waves at the first write to ${cluster}`).to.eql(
      earlier.map((name) => ({ cluster: name, hasPassed: true, state: running(version) })),
    );
  }
  const deletions = writes.filter((write) => write.includes(' delete'));
  expect(
    deletions.filter((write) => !MAY_BE_DELETED.test(write)),
    'the deletions of objects that should stay',
  ).to.eql([]);

  const mayBeStopped = wasDisrupted && disruption?.kind !== 'brief outage';
  if (!mayBeStopped) exited(defect ? 1 : 0, result);
  if (result.code === 0) {
    expect(defect, 'the defect of a run that succeeded').to.equal(undefined);
    await expectEverywhere(round, version, 'after exit code 0');
    const unchecked = CLUSTERS.filter((cluster) => !hasPassedCheck(round, cluster, version));
    expect(unchecked, 'the clusters whose check has not passed').to.eql([]);
  }
  await ageLocks(round);
  if (result.code === 0) return 'succeeded';
  return mayBeStopped ? 'disrupted' : 'failed';
}

async function play(round: Round, roll: Dice): Promise<void> {
  const { fleet } = round;
  fleet.setObjects('db', [...RELEASES.db, GUARDED]);
  await attempt(round, { version: 1, rollbackOnFailure: false });
  fleet.setObjects('db', RELEASES.db);
  for (const cluster of CLUSTERS)
    for (const stranger of STRANGERS) await fleet.request(cluster, 'POST', '/configmaps', stranger);
  const uids = await lastingUids(round);

  /** The version that all clusters run, if they agree. */
  let converged: number | undefined = 1;
  const moves = movesOf(roll);
  for (const move of moves) {
    const { version, rollbackOnFailure } = move;
    const ending = await attempt(round, move);
    if (ending === 'failed' && rollbackOnFailure && converged !== undefined)
      await expectEverywhere(round, converged, 'after going back');
    else converged = ending === 'succeeded' ? version : undefined;

    // Sometimes nobody reruns a failed deploy, and the next version has to tidy up after it.
    const isRerun = roll.chance(0.5) || move === moves.at(-1);
    if (isRerun && ending !== 'succeeded') {
      await attempt(round, { version, rollbackOnFailure });
      converged = version;
    }
    expect(await lastingUids(round), 'the objects that should stay').to.eql(uids);
  }
}

describe('an environment under kills, outages and bad versions', () => {
  const sandboxes = withThreeClusters();

  for (let seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
    it(`keeps the order of its waves, and converges with nothing lost (seed ${seed})`, async function () {
      this.timeout(180_000);
      const roll = dice(seed);
      const waves = roll.pick(WAVES);
      const story = [`waves: ${JSON.stringify(waves)}`];
      await play({ sandboxes, fleet: newFleet(sandboxes, RELEASES), waves, story }, roll).catch((cause) => {
        const replay = `To repeat it, set DAVIT_CHAOS_SEED=${seed} DAVIT_CHAOS_ROUNDS=1. The runs:`;
        throw new Error([cause.message, replay, ...story].join('\n'), { cause });
      });
    });
  }
});
