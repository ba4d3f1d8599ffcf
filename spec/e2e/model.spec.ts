// Random histories of two releases in one namespace, with owners, references, queued runs, failed and partial deploys
// and rollbacks. They are checked after every step against a model that shares no code with davit.
// For a longer search: DAVIT_MODEL_ROUNDS=200 DAVIT_MODEL_SEED=1000 npx mocha spec/e2e/model.spec.ts
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { dice } from '../support/dice.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  behaving,
  budget,
  claim,
  configMap,
  container,
  deployment,
  pods,
  secret,
  service,
  taskPod,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, newStage, type Stage } from '../support/stage.ts';

const FIRST_SEED = Number(process.env.DAVIT_MODEL_SEED || 1);
const ROUNDS = Number(process.env.DAVIT_MODEL_ROUNDS || 3);
const STEPS = 30;
/** Low enough for a round to reach it. */
const HISTORY_LIMIT = 6;
/** Every Secret's value starts with this. Its length is a multiple of 3, so the same is true of their base64. */
const PLANTED = 'planted-7b20d3-secret';

const GROUP = 'model.example.com';
const KINDS = {
  ConfigMap: configMap,
  Secret: (name, ...more) => secret(name, { key: PLANTED }, ...more),
  Service: (name, ...more) => service(name, annotated({ 'davit.dev/skip-endpoint-validation': 'true' }), ...more),
  Deployment: (name, ...more) => deployment(name, { spec: { replicas: 0 } }, ...more),
  PodDisruptionBudget: budget,
  Widget: (name, ...more) => widget(GROUP, name, {}, ...more),
};
// Few names, so that kinds, releases and strangers keep meeting.
const NAMES = ['a', 'b', 'c', 'd'];
const KEYS = Object.keys(KINDS).flatMap((kind) => NAMES.map((name) => `${kind}/${name}`));
const RELEASES = ['blue', 'green'];
const METHODS = ['apply', 'apply', 'replace', 'replace', 'replace-force', 'replace-force', 'create'];
const KEEP = { 'davit.dev/keep': 'true' };

/** `uses` is the key of a ConfigMap or Secret that the object refers to. */
type Template = { method: string; keep: boolean; revision: number; uses?: string };
type Input = Map<string, Template>;
/** An object that must exist. A new one has no `uid` until it has been seen. */
type Entry = { release?: string; written?: Template; keptByHand: boolean; uid?: string; claim?: string };
/** `mayDelete`: the run has consent to delete owners of claims. */
type Consent = { adopt: boolean; mayDelete: boolean };
/** Checks whether a run may write or prune the object with this key. */
type Scope = (key: string) => boolean;
/** The values of `--only` and `--except`. */
type Filter = { only?: string[]; except?: string[] };
/** `untouched` has the members that the revision has no template for. */
type Revision = Pick<Run, 'result' | 'adopted' | 'isComplete'> & {
  number: number;
  templates: Input;
  untouched: string[];
  isRolledBack: boolean;
};
type Run = {
  scope: Scope;
  /** The templates that the run includes. */
  writes: Input;
  /** The keys of the input. */
  known: string[];
  /** The members from before the run. */
  members: string[];
  /** The objects of `writes` that existed, but were not members. */
  adopted: string[];
  /** The run is a deploy or a rollback, and has no filter. */
  isComplete: boolean;
  result: string;
  restores?: Revision;
};

/** What docs/reference/pruning.md and docs/reference/deploying.md promise. Objects are keyed by `Kind/name`. */
class Model {
  readonly objects = new Map<string, Entry>();

  /** The objects of the input that make a deploy stop before any write. */
  obstacles(release: string, input: Input, consent: Consent): string[] {
    return [...input]
      .filter(([key, template]) => this.#isObstacle(release, key, template, consent))
      .map(([key]) => key);
  }

  missing(input: Input): string[] {
    return [...input.keys()].filter((key) => !this.objects.has(key));
  }

  adoptions(release: string, input: Input): string[] {
    return [...input.keys()].filter((key) => this.objects.has(key) && this.objects.get(key)!.release !== release);
  }

  /** Returns a revision's templates as a rollback writes them: with the keep marks that later templates have added. */
  withKeepMarks(input: Input): Input {
    const wasKept = (key: string) => this.objects.get(key)?.written?.keep === true;
    return new Map([...input].map(([key, template]) => [key, { ...template, keep: template.keep || wasKept(key) }]));
  }

  members(release: string): string[] {
    return [...this.objects].filter(([, entry]) => entry.release === release).map(([key]) => key);
  }

  /** Returns a text that changes whenever a run changes the release. */
  stateOf(release: string): string {
    return JSON.stringify(this.members(release).map((key) => [key, this.objects.get(key)!.written]));
  }

  write(release: string, input: Input): void {
    for (const [key, template] of input) {
      const old = this.#isReplaced(release, key, template) ? undefined : this.objects.get(key);
      this.objects.set(key, { keptByHand: false, ...old, release, written: template });
    }
  }

  prune(release: string, input: Input, { mayDelete }: Consent, scope: Scope): void {
    const leaving = [...this.objects].filter(
      ([key, entry]) => entry.release === release && !input.has(key) && scope(key),
    );
    // Deployments and Widgets come first, since those that stay hold on to what they use.
    for (const [key, entry] of [...leaving.filter(([k]) => canUse(k)), ...leaving.filter(([k]) => !canUse(k))]) {
      const templates = [...input.values(), ...[...this.objects.values()].map(({ written }) => written)];
      const isUsed = templates.some((template) => template?.uses === key);
      if (this.isKept(key)) entry.release = undefined;
      else if (!isUsed && (mayDelete || !entry.claim)) this.objects.delete(key);
    }
  }

  isKept(key: string): boolean {
    const { keptByHand, written } = this.objects.get(key)!;
    return keptByHand || written?.keep === true;
  }

  #isObstacle(release: string, key: string, template: Template, { adopt, mayDelete }: Consent): boolean {
    const entry = this.objects.get(key);
    if (entry === undefined) return false;
    if (entry.release !== undefined && entry.release !== release && !adopt) return true;
    if (template.method === 'create') return entry.release !== release || !isSame(entry.written, template);
    const isGuarded = template.keep || entry.keptByHand || (entry.claim !== undefined && !mayDelete);
    return this.#isReplaced(release, key, template) && isGuarded;
  }

  #isReplaced(release: string, key: string, template: Template): boolean {
    const entry = this.objects.get(key);
    return template.method === 'replace-force' && entry?.release === release && !isSame(entry.written, template);
  }
}

/** What docs/reference/history.md promises about the revisions of one release. */
class History {
  revisions: Revision[] = [];

  add({ scope, writes, known, members, adopted, isComplete, result, restores }: Run): Revision {
    const lastSuccess = this.#lastSuccess();
    // An object that has left both the input and the release is not carried over.
    const isCarried = (key: string) => !scope(key) && (known.includes(key) || members.includes(key));
    const base: Input = (lastSuccess ?? this.revisions.at(-1))?.templates ?? new Map();
    const templates = new Map([...within(base, isCarried), ...writes]);
    const untouched = members.filter((key) => !scope(key) && !templates.has(key));
    const number = (this.revisions.at(-1)?.number ?? 0) + 1;
    const revision = { number, result, templates, untouched, adopted, isComplete, isRolledBack: false };

    for (const later of restores ? this.#after(restores) : []) later.isRolledBack ||= later.result === 'succeeded';
    this.revisions.push(revision);
    this.revisions = this.revisions.filter((old) => old.number > number - HISTORY_LIMIT || old === this.#lastSuccess());
    return revision;
  }

  /** Returns the revision that a rollback without `--to` deploys. */
  defaultTarget(scope: Scope): Revision | undefined {
    const deployed = this.#deployed();
    return this.revisions.findLast((candidate) => {
      const compared = KEYS.filter((key) => scope(key) && !this.leftAloneBy(candidate).includes(key));
      const isLike = ({ templates }: Revision) =>
        compared.every((key) => isSame(candidate.templates.get(key), templates.get(key)));
      const rolledBack = [candidate, ...this.#after(candidate)].filter(({ isRolledBack }) => isRolledBack);
      return candidate.result === 'succeeded' && !deployed.every(isLike) && !rolledBack.some(isLike);
    });
  }

  /** Returns the objects that a rollback to this revision neither writes nor prunes. */
  leftAloneBy(target: Revision): string[] {
    const adoptedLater = this.#after(target).flatMap(({ adopted }) => adopted);
    return [...target.untouched, ...adoptedLater.filter((key) => !target.templates.has(key))];
  }

  /** Returns the last success, and the runs that have failed since the last complete one. */
  #deployed(): Revision[] {
    const start = this.revisions.findLastIndex(({ result, isComplete }) => result === 'succeeded' && isComplete);
    const failures = this.revisions.slice(start + 1).filter(({ result }) => result !== 'succeeded');
    return [...this.revisions.filter((revision) => revision === this.#lastSuccess()), ...failures];
  }

  #after({ number }: Revision): Revision[] {
    return this.revisions.filter((other) => other.number > number);
  }

  #lastSuccess(): Revision | undefined {
    return this.revisions.findLast(({ result }) => result === 'succeeded');
  }
}

function scopeOf({ only, except = [] }: Filter): Scope {
  return (key) => {
    const isMatch = (term: string) => term === key || key.startsWith(`${term}/`);
    return (only?.some(isMatch) ?? true) && !except.some(isMatch);
  };
}

const isEmpty = ({ only, except }: Filter) => !only && !except;
const within = (input: Input, scope: Scope): Input => new Map([...input].filter(([key]) => scope(key)));
const isWrittenBeforeTasks = (key: string) => /^(ConfigMap|Secret|Widget)\//.test(key);
const canUse = (key: string) => /^(Deployment|Widget)\//.test(key);
const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

function manifest(key: string, ...more) {
  const [kind, name] = key.split('/');
  return KINDS[kind](name, ...more);
}

function rendered([key, { method, keep, revision, uses }]: [string, Template]) {
  const annotations = annotated({ 'davit.dev/deploy-method': method, revision: `${revision}`, ...(keep && KEEP) });
  if (key.startsWith('Secret/')) return manifest(key, annotations, { stringData: { key: `${PLANTED}-${revision}` } });
  if (uses === undefined) return manifest(key, annotations);
  const [kind, name] = uses.split('/');
  const source = { [kind === 'Secret' ? 'secretRef' : 'configMapRef']: { name } };
  return manifest(
    key,
    annotations,
    key.startsWith('Widget/') ? { spec: source } : pods(container({ envFrom: [source] })),
  );
}

/** The task Pods that a deploy may have. One fails before the workloads are written, and one after all writes. */
const TASKS = {
  succeeds: [behaving('complete', { 'run-ms': 0 })],
  'fails half-way': [behaving('fail', { 'run-ms': 0 })],
  'fails last': [behaving('fail', { 'run-ms': 0 }), annotated({ 'davit.dev/phase': '80' })],
};

function expectNoSecretIn(output: unknown): void {
  for (const hidden of [PLANTED, btoa(PLANTED)]) expect(JSON.stringify(output)).not.to.include(hidden);
}

/** Plays one history on the cluster and on the model, and tells it in `story`. */
async function play(stage: Stage, seed: number, story: string[]): Promise<void> {
  const davit = await import('../../dist/index.js');
  const { chance, pick } = dice(seed);
  const model = new Model();
  const inputs = new Map(RELEASES.map((release) => [release, new Map() as Input]));
  const histories = new Map(RELEASES.map((release) => [release, new History()]));
  const keysWhere = (test: (entry: Entry) => unknown) => [...model.objects].filter(([, e]) => test(e)).map(([k]) => k);

  // The garbage collector, which replace-force waits for, can take 30 s to notice a new CRD.
  const methodFor = (key: string) => pick(METHODS.filter((m) => m !== 'replace-force' || !key.startsWith('Widget/')));

  const useFor = (key: string) =>
    canUse(key) && chance(0.7)
      ? pick([...model.objects.keys()].filter((other) => /^(ConfigMap|Secret)\//.test(other)))
      : undefined;

  function edit(input: Input): void {
    const key = pick(input.keys());
    const old = input.get(key)!;
    const unused = KEYS.filter((other) => !input.has(other));
    const set = (verb: string, target: string | undefined, template: Template) => {
      if (target === undefined) return;
      input.set(target, template);
      story.push(`  ${verb} ${target} ${JSON.stringify(template)}`);
    };
    const add = () => {
      const target = pick(unused) ?? key;
      set('add', target, { method: methodFor(target), keep: chance(0.15), revision: 1, uses: useFor(target) });
    };
    const remove = () => {
      input.delete(key);
      story.push(`  remove ${key}`);
    };
    const rename = () => {
      remove();
      set('and add it as', pick(unused.filter((other) => other.split('/')[0] === key.split('/')[0])), old);
    };
    const change = () => set('change', key, { ...old, revision: old.revision + 1, uses: useFor(key) });
    const changeMethod = () => set('change the method of', key, { ...old, method: methodFor(key) });
    const toggleKeep = () => set('toggle keep on', key, { ...old, keep: !old.keep });
    pick(input.size === 0 ? [add] : [add, add, add, remove, remove, rename, change, changeMethod, toggleKeep])();
  }

  /** Calls a function of the library, and returns its result or its error. No output may hold a Secret's value. */
  async function call(command: string, release: string, options, onEvent?) {
    const events: unknown[] = [];
    const result = await davit[command]({
      namespace: stage.namespace,
      context: stage.sandbox.context,
      kubeconfig: stage.kubeconfig,
      release,
      onEvent: (event) => {
        events.push(event);
        onEvent?.(event);
      },
      ...options,
    }).catch((error) => error);
    expectNoSecretIn([events, result, result.stack]);
    return result;
  }

  const nextConsent = (): Consent => ({ adopt: chance(0.5), mayDelete: chance(0.25) });
  const flagsFor = ({ mayDelete }: Consent) => ({
    allowDelete: mayDelete ? Object.keys(KINDS) : [],
    allowMassPrune: true,
    globalTimeoutSeconds: 20,
  });

  /** Returns a filter whose terms each match one of these objects. */
  function filterFor(keys: string[]): Filter {
    if (keys.length === 0) return {};
    const term = () => (chance(0.5) ? pick(keys) : pick(keys).split('/')[0]);
    return pick<Filter>([
      { only: [term()] },
      { only: [term(), term()] },
      { except: [term()] },
      { only: [term(), term()], except: [term()] },
    ]);
  }

  /** Expects the run's result, and adds its revision to the model. */
  function expectOutcome(release: string, outcome, run: Run, mustStore: boolean): void {
    expect(outcome.status, outcome.stack ?? JSON.stringify(outcome)).to.equal(run.result);
    if (!mustStore && outcome.revision === undefined) return;
    const { number } = histories.get(release)!.add(run);
    story.push(`  that is revision ${number} of ${release}`);
    expect(outcome.revision, 'the number of the new revision').to.equal(number);
  }

  /** Edits the input, runs it in the model, and returns the function that runs it on the cluster. */
  function nextRun([release, input]: [string, Input]) {
    do edit(input);
    while (input.size === 0 || chance(0.65));

    const command = chance(0.2) ? 'prune' : 'deploy';
    const isDeploy = command === 'deploy';
    const [known, members] = [[...input.keys()], model.members(release)];
    const consent = nextConsent();
    const filter = isDeploy && chance(0.25) ? filterFor([...known, ...members]) : {};
    const task = isDeploy && chance(0.25) ? pick(Object.keys(TASKS)) : undefined;
    if (task) filter.only?.push('Pod');
    const scope: Scope = isDeploy ? scopeOf(filter) : (key) => !known.includes(key);
    const writes = within(input, scope);
    const flags = isDeploy ? { adopt: consent.adopt, ...filter } : { allowMissing: consent.adopt };
    const obstacles = model.obstacles(release, writes, consent);
    const adopted = model.adoptions(release, writes);
    const isRefused = obstacles.length > 0 || (!isDeploy && !consent.adopt && model.missing(input).length > 0);
    const remarks = `${task ? `, with a task that ${task}` : ''}${isRefused ? ', which must be refused' : ''}`;
    story.push(`${command} ${release} ${JSON.stringify({ ...flags, mayDelete: consent.mayDelete })}${remarks}`);

    const items = [...[...input].map(rendered), ...(task ? [taskPod(`migrate-${release}`, ...TASKS[task])] : [])];
    const folder = folderWith({ 'app.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
    const options = {
      filenames: [folder],
      ...flags,
      ...flagsFor(consent),
      ...(isDeploy && { historyLimit: HISTORY_LIMIT }),
    };
    const result = task?.startsWith('fails') ? 'failed' : 'succeeded';
    const before = model.stateOf(release);
    if (!isRefused) {
      model.write(release, task === 'fails half-way' ? within(writes, isWrittenBeforeTasks) : writes);
      if (result === 'succeeded') model.prune(release, isDeploy ? writes : input, consent, scope);
    }
    const isChanged = task !== undefined || model.stateOf(release) !== before;
    const savesPlan = isDeploy && !isRefused && chance(0.2);
    // Otherwise the same refusal would fill the rest of the history.
    for (const key of obstacles) input.delete(key);
    story.push(...obstacles.map((key) => `  remove ${key}`));

    return async (onQueued?) => {
      // A queued run can't be planned in advance, because the runs before it have yet to change the cluster.
      if (savesPlan && !onQueued) await savePlan(release, options);
      const outcome = await call(command, release, options, onQueued);
      if (isRefused) return void expect(outcome).to.be.instanceOf(isDeploy ? davit.InputError : davit.GuardError);
      const isUnproven = isDeploy && histories.get(release)!.revisions.at(-1)?.result !== 'succeeded';
      const run = { scope, writes, known, members, adopted, isComplete: isDeploy && isEmpty(filter), result };
      expectOutcome(release, outcome, run, isChanged || isUnproven);
    };
  }

  async function savePlan(release: string, options): Promise<void> {
    const out = `${folderWith({})}/approved.plan`;
    const preview = await call('plan', release, { ...options, out });
    expect(preview, preview.stack).not.to.be.instanceOf(Error);
    expectNoSecretIn(readFileSync(out, 'utf8'));
  }

  async function rollBack(): Promise<void> {
    const [release, history] = pick(histories);
    if (history.revisions.length === 0) return;
    const members = model.members(release);
    const consent = nextConsent();
    const filter = chance(0.3) ? filterFor(members) : {};
    const to = chance(0.4) ? pick(history.revisions) : undefined;
    const target = to ?? history.defaultTarget(scopeOf(filter));
    // An empty input is always refused.
    if (target?.templates.size === 0) return;
    const flags = { to: to?.number, adopt: consent.adopt, ...filter };
    const options = { ...flags, ...flagsFor(consent) };
    const leftAlone = target ? history.leftAloneBy(target) : [];
    const scope: Scope = (key) => scopeOf(filter)(key) && !leftAlone.includes(key);
    const writes = within(target?.templates ?? new Map(), scope);
    const [marked, adopted] = [model.withKeepMarks(writes), model.adoptions(release, writes)];
    const isBlocked = model.obstacles(release, marked, consent).length > 0;
    const before = model.stateOf(release);
    if (target && !isBlocked) {
      model.write(release, marked);
      model.prune(release, marked, consent, scope);
    }
    const newest = history.revisions.at(-1)!;
    const isRedundant = newest.result === 'succeeded' && model.stateOf(release) === before;
    // Without --to, a rollback that would change nothing is refused, unless it follows a failure.
    const isRefused = !target || isBlocked || (isRedundant && !to);
    const remarks = `${target ? `to revision ${target.number}` : 'with no target'}${isRefused ? ', which must be refused' : ''}`;
    story.push(`rollback ${release} ${JSON.stringify({ ...flags, mayDelete: consent.mayDelete })}, ${remarks}`);

    const taskUids = async () => (await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.uid);
    const earlierTasks = await taskUids();
    if (chance(0.4)) await call('planRollback', release, options);
    let chosen: number | undefined;
    const outcome = await call('rollback', release, options, (event) => {
      if (event.type === 'restoring') chosen = event.revision.number;
    });
    expect(chosen, 'the revision that the rollback chose').to.equal(target?.number);
    expect(earlierTasks, 'the tasks from before the rollback').to.include.members(await taskUids());
    if (isRefused) return void expect(outcome).to.be.instanceOf(isBlocked ? davit.InputError : davit.GuardError);

    const known = [...target.templates.keys()];
    const run = { scope, writes, known, members, adopted, isComplete: isEmpty(filter), result: 'succeeded' };
    expectOutcome(release, outcome, { ...run, restores: target }, !isRedundant || target !== newest);
  }

  /** Expects `history` to list the model's revisions, and the newest to hold the model's templates. */
  async function compareHistory(release: string): Promise<void> {
    const { revisions } = histories.get(release)!;
    const newest = revisions.at(-1);
    if (!newest) return;
    const [listed, shown] = await Promise.all(
      [{}, { revision: newest.number }].map((options) => call('history', release, options)),
    );
    const summary = ({ number, result, isRolledBack }) => `${number} ${result}${isRolledBack ? ', rolled back' : ''}`;
    expect(listed.revisions?.map(summary), listed.stack ?? `the history of ${release}`).to.eql(revisions.map(summary));
    const stored = shown.objects
      ?.filter(({ kind }) => kind !== 'Pod')
      .map(({ kind, metadata }) => `${kind}/${metadata.name}@${metadata.annotations.revision}`);
    // `history` hides the values of a Secret's annotations too.
    const expected = [...newest.templates].map(
      ([key, { revision }]) => `${key}@${key.startsWith('Secret/') ? '(hidden)' : revision}`,
    );
    expect(stored, shown.stack ?? `revision ${newest.number} of ${release}`).to.have.members(expected);
  }

  const run = () => nextRun(pick(inputs))();

  /** Holds a release's lock, as a slow run would, until three runs have queued behind it. */
  async function queueRuns(): Promise<void> {
    const chosen = pick(inputs);
    const record = configMap(`davit.${chosen[0]}`);
    if (!(await stage.exists(record))) return;
    story.push(`the next three runs queue for the lock of ${chosen[0]}`);
    const path = `/api/v1/namespaces/${stage.namespace}/configmaps/${record.metadata.name}?fieldManager=davit`;
    await stage.sandbox.request('PATCH', path, { data: { lock: '{"holder":"slow","runId":"slow","renewals":0}' } });
    const runs = [];
    for (const start of [nextRun(chosen), nextRun(chosen), nextRun(chosen)]) {
      await new Promise<void>((isQueued, fail) => {
        const onEvent = ({ message }) => message?.includes('Waiting for that run') && isQueued();
        runs.push(start(onEvent));
        runs.at(-1).catch(fail);
      });
    }
    await stage.sandbox.request('PATCH', path, { data: { lock: null } });
    await Promise.all(runs);
  }

  async function addClaim(): Promise<void> {
    const key = pick(keysWhere(({ release, claim: name }) => release && !name));
    if (!key) return;
    const name = `data-${story.length}`;
    story.push(`an operator makes ${key} the owner of the claim ${name}`);
    const { apiVersion, kind, metadata } = await stage.get(manifest(key));
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    await stage.create(claim(name, { metadata: { ownerReferences } }));
    model.objects.get(key)!.claim = name;
  }

  async function copyMarks(): Promise<void> {
    const [source, key] = [pick(keysWhere(({ release }) => release)), pick(KEYS.filter((k) => !model.objects.has(k)))];
    if (!source || !key) return;
    story.push(`someone creates ${key} with the labels and annotations of ${source}`);
    const { labels, annotations } = (await stage.get(manifest(source))).metadata;
    await stage.create(manifest(key, { metadata: { labels, annotations: { ...annotations, revision: undefined } } }));
    model.objects.set(key, { keptByHand: model.isKept(source) });
  }

  async function keepByHand(): Promise<void> {
    const key = pick([...model.objects.keys()].filter((other) => !model.isKept(other)));
    if (!key) return;
    story.push(`someone marks ${key} as kept`);
    await stage.patch(manifest(key), annotated(KEEP));
    model.objects.get(key)!.keptByHand = true;
  }

  async function deleteByHand(): Promise<void> {
    const key = pick(model.objects.keys());
    if (!key) return;
    story.push(`someone deletes ${key}`);
    await stage.delete(manifest(key));
    model.objects.delete(key);
  }

  const seenUids = new Set<string>();
  for (let step = 0; step < STEPS; step++) {
    const interferences = [copyMarks, copyMarks, addClaim, addClaim, addClaim, keepByHand, deleteByHand, queueRuns];
    await (chance(0.7) ? pick([run, run, rollBack]) : pick(interferences))();
    if (step % 5 === 4) await Promise.all(RELEASES.map(compareHistory));
    await compare(stage, model, seenUids);
  }
}

async function compare(stage: Stage, model: Model, seenUids: Set<string>): Promise<void> {
  const lists = Object.entries(KINDS).map(async ([kind, make]) => {
    const items = await stage.list(make('any').apiVersion, kind);
    const ours = items.filter(({ metadata }) => NAMES.includes(metadata.name));
    return ours.map(({ metadata, data }) => [`${kind}/${metadata.name}`, { ...metadata, data }]);
  });
  const live = Object.fromEntries((await Promise.all(lists)).flat());
  const lost = [...model.objects.keys()].filter((key) => !live[key]);
  const leftOver = Object.keys(live).filter((key) => !model.objects.has(key));
  expect(lost, `lost ${lost.join(', ')}`).to.eql([]);
  expect(leftOver, `left over ${leftOver.join(', ')}`).to.eql([]);

  const claims = (await stage.list('v1', 'PersistentVolumeClaim')).filter(
    ({ metadata }) => !metadata.deletionTimestamp,
  );
  const owned = [...model.objects.values()].flatMap((entry) => entry.claim ?? []);
  expect(
    claims.map(({ metadata }) => metadata.name),
    'the claims',
  ).to.include.members(owned);

  for (const [key, entry] of model.objects) {
    const { uid, deletionTimestamp, labels, annotations, data } = live[key];
    expect(deletionTimestamp, `the deletion of ${key}`).to.equal(undefined);
    if (entry.uid === undefined) expect(seenUids.has(uid), `${key} is still the old object`).to.equal(false);
    expect(uid, `the uid of ${key}`).to.equal((entry.uid ??= uid));
    seenUids.add(uid);
    // A stranger may carry any marks.
    if (entry.written === undefined) continue;
    expect(labels?.['davit.dev/release'], `the release of ${key}`).to.equal(entry.release);
    expect(annotations.revision, `the revision of ${key}`).to.equal(`${entry.written.revision}`);
    if (key.startsWith('Secret/'))
      expect(atob(data.key), `the value of ${key}`).to.equal(`${PLANTED}-${entry.written.revision}`);
  }
}

describe('a random history of two releases', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  before(async () => (await newStage()).deployed([widgetCrd(GROUP)], '--cluster-wide'));

  for (let seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
    it(`loses nothing, leaves nothing over and leaks no secret (seed ${seed})`, async () => {
      const story: string[] = [];
      await play(stage, seed, story).catch((cause) => {
        const replay = `To repeat it, set DAVIT_MODEL_SEED=${seed} DAVIT_MODEL_ROUNDS=1. The steps:`;
        throw new Error([cause.message, replay, ...story].join('\n'), { cause });
      });
    });
  }
});
