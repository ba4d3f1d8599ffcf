// Random histories of two releases in one namespace, with owners, references and queued runs, checked after every step
// against a model that shares no code with davit.
// For a longer search: DAVIT_MODEL_ROUNDS=200 DAVIT_MODEL_SEED=1000 npx mocha spec/e2e/model.spec.ts
import { expect } from 'chai';
import { dice } from '../support/dice.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  budget,
  claim,
  configMap,
  container,
  deployment,
  pods,
  secret,
  service,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, newStage, type Stage } from '../support/stage.ts';

const FIRST_SEED = Number(process.env.DAVIT_MODEL_SEED || 1);
const ROUNDS = Number(process.env.DAVIT_MODEL_ROUNDS || 3);
const STEPS = 30;

const GROUP = 'model.example.com';
const KINDS = {
  ConfigMap: configMap,
  Secret: (name, ...more) => secret(name, { key: 'value' }, ...more),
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

/** What docs/pruning.md and docs/deploying.md promise. Objects are keyed by `Kind/name`. */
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

  deploy(release: string, input: Input, consent: Consent): void {
    for (const [key, template] of input) {
      const old = this.#isReplaced(release, key, template) ? undefined : this.objects.get(key);
      this.objects.set(key, { keptByHand: false, ...old, release, written: template });
    }
    this.prune(release, input, consent);
  }

  prune(release: string, input: Input, { mayDelete }: Consent): void {
    const leaving = [...this.objects].filter(([key, entry]) => entry.release === release && !input.has(key));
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

const canUse = (key: string) => /^(Deployment|Widget)\//.test(key);
const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

function manifest(key: string, ...more) {
  const [kind, name] = key.split('/');
  return KINDS[kind](name, ...more);
}

function rendered([key, { method, keep, revision, uses }]: [string, Template]) {
  const annotations = annotated({ 'davit.dev/deploy-method': method, revision: `${revision}`, ...(keep && KEEP) });
  if (uses === undefined) return manifest(key, annotations);
  const [kind, name] = uses.split('/');
  const source = { [kind === 'Secret' ? 'secretRef' : 'configMapRef']: { name } };
  return manifest(
    key,
    annotations,
    key.startsWith('Widget/') ? { spec: source } : pods(container({ envFrom: [source] })),
  );
}

/** Plays one history on the cluster and on the model, and tells it in `story`. */
async function play(stage: Stage, seed: number, story: string[]): Promise<void> {
  const davit = await import('../../dist/index.js');
  const { chance, pick } = dice(seed);
  const model = new Model();
  const inputs = new Map(RELEASES.map((release) => [release, new Map() as Input]));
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

  /** Edits the input, runs it in the model, and gives the function that runs it on the cluster. */
  function nextRun([release, input]: [string, Input]) {
    do edit(input);
    while (input.size === 0 || chance(0.65));

    const command = chance(0.25) ? 'prune' : 'deploy';
    const consent = { adopt: chance(0.5), mayDelete: chance(0.25) };
    const flags = {
      ...(command === 'prune' ? { allowMissing: consent.adopt } : { adopt: consent.adopt }),
      allowDelete: consent.mayDelete ? Object.keys(KINDS) : [],
    };
    const obstacles = command === 'deploy' ? model.obstacles(release, input, consent) : [];
    const isRefused =
      obstacles.length > 0 || (command === 'prune' && !consent.adopt && model.missing(input).length > 0);
    story.push(`${command} ${release} ${JSON.stringify(flags)}${isRefused ? ', which must be refused' : ''}`);
    const list = { apiVersion: 'v1', kind: 'List', items: [...input].map(rendered) };
    if (!isRefused) model[command](release, input, consent);
    // Otherwise the same refusal would fill the rest of the history.
    for (const key of obstacles) input.delete(key);
    story.push(...obstacles.map((key) => `  remove ${key}`));

    return async (onEvent?) => {
      const result = await davit[command]({
        namespace: stage.namespace,
        context: stage.sandbox.context,
        kubeconfig: stage.kubeconfig,
        filenames: [folderWith({ 'app.json': JSON.stringify(list) })],
        release,
        allowMassPrune: true,
        globalTimeoutSeconds: 20,
        onEvent,
        ...flags,
      }).catch((error) => error);
      if (isRefused) expect(result).to.be.instanceOf(command === 'prune' ? davit.GuardError : davit.InputError);
      else expect(result.status, result.stack ?? JSON.stringify(result)).to.equal('succeeded');
    };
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
    await (chance(0.65)
      ? run()
      : pick([copyMarks, copyMarks, addClaim, addClaim, addClaim, keepByHand, deleteByHand, queueRuns])());
    await compare(stage, model, seenUids);
  }
}

async function compare(stage: Stage, model: Model, seenUids: Set<string>): Promise<void> {
  const lists = Object.entries(KINDS).map(async ([kind, make]) => {
    const items = await stage.list(make('any').apiVersion, kind);
    const ours = items.filter(({ metadata }) => NAMES.includes(metadata.name));
    return ours.map(({ metadata }) => [`${kind}/${metadata.name}`, metadata]);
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
    const { uid, deletionTimestamp, labels, annotations } = live[key];
    expect(deletionTimestamp, `the deletion of ${key}`).to.equal(undefined);
    if (entry.uid === undefined) expect(seenUids.has(uid), `${key} is still the old object`).to.equal(false);
    expect(uid, `the uid of ${key}`).to.equal((entry.uid ??= uid));
    seenUids.add(uid);
    // A stranger may carry any marks.
    if (entry.written === undefined) continue;
    expect(labels?.['davit.dev/release'], `the release of ${key}`).to.equal(entry.release);
    expect(annotations.revision, `the revision of ${key}`).to.equal(`${entry.written.revision}`);
  }
}

describe('a random history of two releases', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  before(async () => (await newStage()).deployed([widgetCrd(GROUP)], '--cluster-wide'));

  for (let seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
    it(`loses nothing and leaves nothing over (seed ${seed})`, async () => {
      const story: string[] = [];
      await play(stage, seed, story).catch((cause) => {
        const replay = `To repeat it, set DAVIT_MODEL_SEED=${seed} DAVIT_MODEL_ROUNDS=1. The steps:`;
        throw new Error([cause.message, replay, ...story].join('\n'), { cause });
      });
    });
  }
});
