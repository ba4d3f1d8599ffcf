// Changing releases, deployed while a fifth of the requests fail and runs are killed. `npm run chaos` plays 200 rounds.
import { createHash } from 'node:crypto';
import { expect } from 'chai';
import { mergeDeep } from '../../lib/resource/object.ts';
import { tokenOf } from '../kube/kubeconfigs.ts';
import type { Fault, Intercept } from '../sandbox/proxy.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  behaving,
  budget,
  configMap,
  deployment,
  job,
  labelled,
  method,
  object,
  pods,
  secret,
  service,
  taskPod,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

const FIRST_SEED = Number(process.env.DAVIT_CHAOS_SEED || 1);
const ROUNDS = Number(process.env.DAVIT_CHAOS_ROUNDS || 2);
const RELEASES = 3;
const FAULT_RATE = 0.2;
const KILL_RATE = 0.6;
const MAX_KILLS = 2;
/** About as many as a run makes, so that a kill can come at any point of it. */
const REQUESTS_PER_RUN = 70;

const PLANTED = 'planted-4c1f9e-secret';
const RECORD = object('v1', 'ConfigMap', 'davit.default');
const revised = (revision) => annotated({ revision: `${revision}` });

const TEMPLATES: Record<string, (revision: number) => ReturnType<typeof object>> = {
  base: () => configMap('base'),
  one: (revision) => configMap('one', { data: { revision: `${revision}` } }),
  two: (revision) => configMap('two', { data: { revision: `${revision}` } }, method('replace')),
  forced: (revision) => configMap('forced', { data: { revision: `${revision}` } }, method('replace-force')),
  secret: (revision) => secret('password', { password: PLANTED, revision: `${revision}` }),
  // It prints the planted value, so it comes and goes with the Secret that tells davit to hide it.
  migrate: () => taskPod('migrate', behaving('complete', { logs: `Using ${PLANTED}`, 'run-ms': 0 })),
  web: (revision) => deployment('web', pods(revised(revision))),
  service: () => service('web', annotated({ 'davit.dev/skip-endpoint-validation': 'true' })),
  budget: () => budget('web'),
  job: (revision) => job('once', pods(revised(revision))),
};
const RECREATED = ['forced', 'job', 'migrate'];
const STRANGERS = [
  configMap('stranger'),
  configMap('lookalike', labelled({ 'davit.dev/release': 'default' })),
  secret('stranger', {}),
  budget('stranger'),
];

/** The revision of each template that is in the release. */
type Release = Map<string, number>;
type Dice = () => number;

function dice(seed: string): Dice {
  let throws = 0;
  return () => createHash('sha256').update(`${seed}/${throws++}`).digest().readUInt32BE() / 2 ** 32;
}

/** Each template stays as it is, changes or leaves. A revision is never used twice. */
function successorOf(previous: Release, number: number, roll: Dice): Release {
  const release: Release = new Map();
  for (const name of Object.keys(TEMPLATES)) {
    const fate = roll();
    if (fate < 0.75 || name === 'base') release.set(name, (fate < 0.4 && previous.get(name)) || number);
  }
  if (!release.has('secret')) release.delete('migrate');
  return release;
}

function faultFor({ headers }: Parameters<Intercept>[0], roll: Dice): Fault {
  const faults: Fault[] = [
    { status: 429, headers: { 'retry-after': 0 } },
    { status: 500, body: { message: 'etcdserver: request timed out' } },
    { status: 502, body: '<html>' },
    { status: 503, body: { message: `No backend for ${headers.authorization}` } },
    'reset',
    'reset-after',
    'cut',
    'goaway',
  ];
  return roll() < FAULT_RATE ? faults[Math.floor(roll() * faults.length)] : undefined;
}

/** One faulty run, killed at its request number `fatal` if it makes that many. Gives whether it lived to succeed. */
async function attempt(stage: Stage, release: Release, fatal: number, roll: Dice): Promise<boolean> {
  const manifests = [...release].map(([name, revision]) => mergeDeep(TEMPLATES[name](revision), revised(revision)));
  const folder = folderWith({ 'app.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: manifests }) });
  let run;
  let requests = 0;
  const intercept: Intercept = (request) => {
    // The fatal request still goes on to the server, and may land.
    if (++requests === fatal) run.kill('SIGKILL');
    return faultFor(request, roll);
  };
  const flags = ['-f', folder, '--allow-mass-prune'];
  const result = await stage.through(intercept, () => (run = stage.davit('deploy', flags, { DEBUG: '*' })));
  for (const hidden of [PLANTED, btoa(PLANTED), tokenOf(stage.sandbox, 'admin')]) {
    expect(result.stdout + result.stderr).not.to.include(hidden);
  }
  if (result.code !== null) exited(0, result);
  // A run that is killed, or can't give the lock back, leaves it to go stale.
  if ((await stage.exists(RECORD)) && (await stage.record()).data.lock) await stage.ageLock();
  return result.code === 0;
}

/** Expects exactly the release, and gives its uids. `stayed` has the uids that may not have changed. */
async function compare(stage: Stage, release: Release, stayed: Map<string, string>): Promise<Map<string, string>> {
  const uids = new Map<string, string>();
  for (const [name, template] of Object.entries(TEMPLATES)) {
    expect(await stage.exists(template(0)), `whether ${name} exists`).to.equal(release.has(name));
    if (!release.has(name)) continue;
    const { metadata, status } = await stage.get(template(0));
    expect(metadata.annotations.revision, `the revision of ${name}`).to.equal(`${release.get(name)}`);
    expect(metadata.deletionTimestamp, `the deletion of ${name}`).to.equal(undefined);
    if (stayed.has(name)) expect(metadata.uid, `the uid of ${name}`).to.equal(stayed.get(name));
    if (name === 'job') expect(status.succeeded, "the Job's successes").to.equal(1);
    if (name === 'migrate') expect(status.phase, "the task's phase").to.equal('Succeeded');
    if (name === 'web') expect(status, "the Deployment's status").to.include({ updatedReplicas: 1, replicas: 1 });
    uids.set(name, metadata.uid);
  }
  return uids;
}

async function play(stage: Stage, seed: number, story: string[]): Promise<void> {
  // Faults have dice of their own, as the number of requests varies from run to run.
  const [roll, rollFault] = [dice(`${seed}`), dice(`${seed}/faults`)];
  const strangers = await Promise.all(STRANGERS.map(stage.create));
  const jobRevisions = new Set<number>();
  let release: Release = new Map();
  let uids = new Map<string, string>();

  const requests = await stage.requestsDuring(async () => {
    for (let number = 1; number <= RELEASES; number++) {
      const previous = release;
      release = successorOf(previous, number, roll);
      if (release.has('job')) jobRevisions.add(release.get('job')!);
      for (const name of uids.keys()) {
        const isRecreated =
          name === 'migrate' || (RECREATED.includes(name) && previous.get(name) !== release.get(name));
        if (isRecreated || !release.has(name)) uids.delete(name);
      }
      const kills = Array.from({ length: MAX_KILLS }, () =>
        roll() < KILL_RATE ? 1 + Math.floor(roll() * REQUESTS_PER_RUN) : 0,
      );
      // Sometimes nobody reruns a killed deploy, and the next release has to tidy up after it.
      const isAbandoned = roll() < 0.25 && number < RELEASES;
      for (const fatal of isAbandoned ? kills.slice(0, 1) : [...kills, 0]) {
        story.push(`${[...release].map((entry) => entry.join('@')).join(' ')}${fatal ? `, killed at ${fatal}` : ''}`);
        if (!(await attempt(stage, release, fatal, rollFault))) continue;
        uids = await compare(stage, release, uids);
        break;
      }
    }
  });

  const jobRuns = requests.filter(({ code, dryRun, uri }) => code === 201 && !dryRun && uri.includes('/jobs'));
  expect(jobRuns.length, "the Job's runs").to.be.at.most(jobRevisions.size);
  for (const { metadata, ...stranger } of strangers) {
    const now = (await stage.get({ ...stranger, metadata })).metadata;
    expect([now.uid, now.labels, now.annotations], metadata.name).to.eql([metadata.uid, metadata.labels, undefined]);
  }
}

describe('a release under faults and kills', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  for (let seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
    it(`converges with nothing lost, orphaned or leaked (seed ${seed})`, async function () {
      this.timeout(180_000);
      const story: string[] = [];
      await play(stage, seed, story).catch((cause) => {
        const replay = `To repeat it, set DAVIT_CHAOS_SEED=${seed} DAVIT_CHAOS_ROUNDS=1. The runs:`;
        throw new Error([cause.message, replay, ...story].join('\n'), { cause });
      });
    });
  }
});
