// Deploys, partial deploys and rollbacks, while a fifth of the requests fail and runs are killed.
// `npm run chaos` plays 200 rounds.
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { mergeDeep } from '../../lib/resource/object.ts';
import { tokenOf } from '../kube/kubeconfigs.ts';
import type { Fault, Intercept } from '../sandbox/proxy.ts';
import { dice, type Dice } from '../support/dice.ts';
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
const MOVES = 4;
const FAULT_RATE = 0.2;
const KILL_RATE = 0.5;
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
/** The value of each template's label `part`, by which partial runs select. */
const PARTS = {
  base: 'config',
  one: 'config',
  two: 'app',
  forced: 'config',
  secret: 'db',
  migrate: 'db',
  web: 'app',
  service: 'app',
  budget: 'app',
  job: 'app',
};
const TASKS = ['job', 'migrate'];
const RECREATED = ['forced', 'job', 'migrate'];
const STRANGERS = [
  configMap('stranger'),
  configMap('lookalike', labelled({ 'davit.dev/release': 'default' })),
  secret('stranger', {}),
  budget('stranger'),
];

/** The revision of each template that is in the release. */
type Release = Map<string, number>;
/** Checks whether a run includes the template with this name. */
type Scope = (name: string) => boolean;
/** A run that succeeded. `release` has no tasks, since a rollback leaves those aside. */
type Success = { number: number; release: Release; isRolledBack: boolean };
/** A command, and the release that it must lead to. A rollback has the revision that it `restores`. */
type Move = { flags: string[]; scope: Scope; release: Release; input?: Release; restores?: Success };
/** An `unrecorded` run was killed before it added a revision, so it has written nothing. */
type LastRun = 'finished' | 'interrupted' | 'unrecorded';
/** `hasLeftovers`: a run was interrupted since the last complete success, so its objects still count as deployed. */
type Past = { successes: Success[]; lastRun: LastRun; hasLeftovers: boolean };

const within = (release: Release, scope: Scope): Release => new Map([...release].filter(([name]) => scope(name)));
const withoutTasks = (release: Release) => within(release, (name) => !TASKS.includes(name));
const replaced = (old: Release, next: Release, scope: Scope): Release =>
  new Map([...within(old, (name) => !scope(name)), ...within(next, scope)]);
const describeRelease = (release: Release) => [...release].map((entry) => entry.join('@')).join(' ');

/** Each template stays as it is, changes or leaves, but `base` always changes. A revision is never used twice. */
function successorOf(previous: Release, number: number, { chance }: Dice): Release {
  const release: Release = new Map([['base', number]]);
  for (const name of Object.keys(TEMPLATES)) {
    if (name !== 'base' && chance(0.75)) release.set(name, (chance(0.5) && previous.get(name)) || number);
  }
  if (!release.has('secret')) release.delete('migrate');
  return release;
}

/** Returns the newest success that differs from what is deployed, and from each later one that was rolled back. */
function defaultTarget(successes: Success[], deployed: Release, scope: Scope): Success | undefined {
  const names = Object.keys(TEMPLATES).filter((name) => scope(name) && !TASKS.includes(name));
  return successes.findLast(({ release }, index) => {
    const rolledBack = successes.slice(index).filter(({ isRolledBack }) => isRolledBack);
    const avoided = [deployed, ...rolledBack.map((other) => other.release)];
    return avoided.every((other) => names.some((name) => other.get(name) !== release.get(name)));
  });
}

/** Picks a deploy or a rollback. It is partial only if the last run has finished, as the result is otherwise unknown. */
function nextMove(number: number, current: Release, { successes, lastRun, hasLeftovers }: Past, roll: Dice): Move {
  const isPartial = lastRun === 'finished' && successes.length > 0 && roll.chance(0.4);
  const [flag, part] = [roll.pick(['--only', '--only', '--except']), PARTS[roll.pick(withoutTasks(current).keys())]];
  const flags = isPartial ? [flag, `part=${part}`] : [];
  const scope: Scope = (name) => !isPartial || (PARTS[name] === part) === (flag === '--only');

  if (number <= 2 || successes.length === 0 || roll.chance(0.3)) {
    const input = successorOf(current, number, roll);
    return { flags, scope, input, release: replaced(current, input, scope) };
  }
  const last = successes.at(-1)!;
  const byDefault = lastRun === 'interrupted' ? last : defaultTarget(successes, last.release, scope);
  // After a partial success, the default depends on whether the interrupted run had stored its objects.
  const isUncertain = hasLeftovers && lastRun !== 'interrupted';
  const hasTo = byDefault === undefined || isUncertain || roll.chance(0.4);
  const restores = hasTo ? roll.pick(successes) : byDefault;
  if (hasTo) flags.push('--to', `${restores.number}`);
  return { flags, scope, restores, release: withoutTasks(replaced(current, restores.release, scope)) };
}

function inputFlags(release: Release): string[] {
  const items = [...release].map(([name, revision]) =>
    mergeDeep(mergeDeep(TEMPLATES[name](revision), revised(revision)), labelled({ part: PARTS[name] })),
  );
  return ['-f', folderWith({ 'app.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) })];
}

function expectNoSecretIn(stage: Stage, output: string): void {
  for (const hidden of [PLANTED, btoa(PLANTED), tokenOf(stage.sandbox, 'admin')]) expect(output).not.to.include(hidden);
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
  return roll.chance(FAULT_RATE) ? roll.pick(faults) : undefined;
}

/** One faulty run, killed at its request number `fatal` if it makes that many. Gives whether it lived to succeed. */
async function attempt(stage: Stage, move: Move, fatal: number, roll: Dice): Promise<boolean> {
  let run;
  let requests = 0;
  const intercept: Intercept = (request) => {
    // The fatal request still goes on to the server, and may land.
    if (++requests === fatal) run.kill('SIGKILL');
    return faultFor(request, roll);
  };
  const command = move.restores ? 'rollback' : 'deploy';
  const flags = [...(move.input ? inputFlags(move.input) : []), ...move.flags, '--allow-mass-prune'];
  const result = await stage.through(intercept, () => (run = stage.davit(command, flags, { DEBUG: '*' })));
  expectNoSecretIn(stage, result.stdout + result.stderr);
  if (result.code !== null) exited(0, result);
  // A run that is killed, or can't give the lock back, leaves it to go stale.
  if ((await stage.exists(RECORD)) && (await stage.record()).data.lock) await stage.ageLock();
  return result.code === 0;
}

/** Expects exactly the release, and gives its uids. `stayed` has the uids that may not have changed. */
async function compare(
  stage: Stage,
  { release, scope, restores }: Move,
  stayed: Map<string, string>,
): Promise<Map<string, string>> {
  const uids = new Map<string, string>();
  for (const [name, template] of Object.entries(TEMPLATES)) {
    if (TASKS.includes(name) && (restores || !scope(name))) continue;
    expect(await stage.exists(template(0)), `whether ${name} exists`).to.equal(release.has(name));
    if (!release.has(name)) continue;
    const { metadata, status, data } = await stage.get(template(0));
    expect(metadata.annotations.revision, `the revision of ${name}`).to.equal(`${release.get(name)}`);
    expect(metadata.deletionTimestamp, `the deletion of ${name}`).to.equal(undefined);
    if (stayed.has(name)) expect(metadata.uid, `the uid of ${name}`).to.equal(stayed.get(name));
    if (name === 'secret') expect(atob(data.revision), "the Secret's data").to.equal(`${release.get(name)}`);
    if (name === 'job') expect(status.succeeded, "the Job's successes").to.equal(1);
    if (name === 'migrate') expect(status.phase, "the task's phase").to.equal('Succeeded');
    if (name === 'web') expect(status, "the Deployment's status").to.include({ updatedReplicas: 1, replicas: 1 });
    uids.set(name, metadata.uid);
  }
  return uids;
}

/** Returns the newest entry of the release's history, if it has one. */
async function newestRevision(stage: Stage) {
  if (!(await stage.exists(RECORD))) return undefined;
  const { history } = await import('../../dist/index.js');
  const { namespace, kubeconfig, sandbox } = stage;
  return (await history({ namespace, kubeconfig, context: sandbox.context })).revisions.at(-1);
}

/** Runs the commands that only read, and expects no secret in what they print or save. */
async function inspect(stage: Stage, { number }: Success, input: Release): Promise<void> {
  const out = `${folderWith({})}/approved.plan`;
  const commands = [
    ['history'],
    ['history', '--revision', `${number}`],
    ['rollback', '--dry-run', '--to', `${number}`, '--allow-mass-prune'],
    ['plan', ...inputFlags(input), '--out', out, '--allow-mass-prune'],
  ];
  for (const result of await Promise.all(
    commands.map(([command, ...flags]) => stage.davit(command, flags, { DEBUG: '*' })),
  )) {
    expectNoSecretIn(stage, result.stdout + exited(0, result));
  }
  expectNoSecretIn(stage, readFileSync(out, 'utf8'));
}

const createsTask = ({ code, dryRun, uri }) => code === 201 && !dryRun && /\/(jobs|pods)\b/.test(uri);

async function play(stage: Stage, seed: number, story: string[]): Promise<void> {
  // Faults have dice of their own, as the number of requests varies from run to run.
  const [roll, rollFault] = [dice(seed), dice(`${seed}/faults`)];
  const strangers = await Promise.all(STRANGERS.map(stage.create));
  const jobRevisions = new Set<number>();
  const successes: Success[] = [];
  let release: Release = new Map();
  let uids = new Map<string, string>();
  let lastRun: LastRun = 'finished';
  let hasLeftovers = false;
  let jobRuns = 0;

  /** Runs a move until it succeeds, or each of these attempts has been killed. */
  async function repeat(move: Move, fatalRequests: number[]): Promise<void> {
    const lastSuccess = successes.at(-1);
    for (const fatal of fatalRequests) {
      const command = [move.restores ? `rollback to revision ${move.restores.number}` : 'deploy', ...move.flags];
      story.push(`${command.join(' ')}: ${describeRelease(move.release)}${fatal ? `, killed at ${fatal}` : ''}`);
      const hasLived = await attempt(stage, move, fatal, rollFault);
      const newest = await newestRevision(stage);
      story.push(`  the newest revision is ${newest ? `${newest.number}, ${newest.result}` : 'none'}`);
      const isNewSuccess = newest?.result === 'succeeded' && newest.number !== lastSuccess?.number;
      // A run may be killed after it has recorded its success. A second rollback would then go further back.
      if (!hasLived && !isNewSuccess) {
        lastRun = newest && newest.result !== 'succeeded' ? 'interrupted' : 'unrecorded';
        hasLeftovers ||= lastRun === 'interrupted';
        continue;
      }
      uids = await compare(stage, move, uids);
      expect(newest?.result, "the newest revision's result").to.equal('succeeded');
      if (move.restores) {
        if (isNewSuccess) expect(newest.restores, 'the restored revision').to.equal(move.restores.number);
        for (const later of successes.slice(successes.indexOf(move.restores) + 1)) later.isRolledBack = true;
      }
      if (isNewSuccess)
        successes.push({ number: newest.number, release: withoutTasks(move.release), isRolledBack: false });
      lastRun = 'finished';
      if (Object.keys(TEMPLATES).every(move.scope)) hasLeftovers = false;
      return;
    }
  }

  for (let number = 1; number <= MOVES; number++) {
    const previous = release;
    const move = nextMove(number, previous, { successes, lastRun, hasLeftovers }, roll);
    release = move.release;
    if (release.has('job')) jobRevisions.add(release.get('job')!);
    for (const name of uids.keys()) {
      const isRecreated = name === 'migrate' || (RECREATED.includes(name) && previous.get(name) !== release.get(name));
      if (isRecreated || !release.has(name)) uids.delete(name);
    }
    const kills = Array.from({ length: MAX_KILLS }, () => (roll.chance(KILL_RATE) ? roll.upTo(REQUESTS_PER_RUN) : 0));
    // Sometimes nobody reruns a killed deploy, and the next deploy or rollback has to tidy up after it.
    const isAbandoned = roll.chance(0.3) && !move.restores && move.flags.length === 0 && number < MOVES;
    const requests = await stage.requestsDuring(() => repeat(move, isAbandoned ? kills.slice(0, 1) : [...kills, 0]));
    const taskRuns = requests.filter(createsTask).map(({ uri }) => uri);
    if (move.restores) expect(taskRuns, 'the tasks that the rollback ran').to.eql([]);
    jobRuns += taskRuns.filter((uri) => uri.includes('/jobs')).length;
  }
  await inspect(stage, roll.pick(successes), successorOf(release, MOVES + 1, roll));

  expect(jobRuns, "the Job's runs").to.be.at.most(jobRevisions.size);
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
