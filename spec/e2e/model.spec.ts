// Random histories of two releases in one namespace, checked after every step against a model that shares no code with
// davit. For a longer search: DAVIT_MODEL_ROUNDS=200 DAVIT_MODEL_SEED=1000 npx mocha spec/e2e/model.spec.ts
import { createHash } from 'node:crypto';
import { expect } from 'chai';
import { folderWith } from '../support/files.ts';
import { annotated, budget, configMap, deployment, secret, service, widget, widgetCrd } from '../support/objects.ts';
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

type Template = { method: string; keep: boolean; revision: number };
type Input = Map<string, Template>;
/** An object that must exist. A new one has no `uid` until it has been seen. */
type Entry = { release?: string; written?: Template; keptByHand: boolean; uid?: string };

/** What docs/pruning.md and docs/deploying.md promise. Objects are keyed by `Kind/name`. */
class Model {
  readonly objects = new Map<string, Entry>();

  /** The objects of the input that make a deploy stop before any write. */
  obstacles(release: string, input: Input, adopt: boolean): string[] {
    return [...input].filter(([key, template]) => this.#isObstacle(release, key, template, adopt)).map(([key]) => key);
  }

  missing(input: Input): string[] {
    return [...input.keys()].filter((key) => !this.objects.has(key));
  }

  deploy(release: string, input: Input): void {
    for (const [key, template] of input) {
      const old = this.#isReplaced(release, key, template) ? undefined : this.objects.get(key);
      this.objects.set(key, { keptByHand: false, ...old, release, written: template });
    }
    this.prune(release, input);
  }

  prune(release: string, input: Input): void {
    for (const [key, entry] of this.objects) {
      if (entry.release !== release || input.has(key)) continue;
      if (this.isKept(key)) entry.release = undefined;
      else this.objects.delete(key);
    }
  }

  isKept(key: string): boolean {
    const { keptByHand, written } = this.objects.get(key)!;
    return keptByHand || written?.keep === true;
  }

  #isObstacle(release: string, key: string, template: Template, adopt: boolean): boolean {
    const entry = this.objects.get(key);
    if (entry === undefined) return false;
    if (entry.release !== undefined && entry.release !== release && !adopt) return true;
    if (template.method === 'create') return entry.release !== release || !isSame(entry.written, template);
    return this.#isReplaced(release, key, template) && (template.keep || entry.keptByHand);
  }

  #isReplaced(release: string, key: string, template: Template): boolean {
    const entry = this.objects.get(key);
    return template.method === 'replace-force' && entry?.release === release && !isSame(entry.written, template);
  }
}

const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

function manifest(key: string, ...more) {
  const [kind, name] = key.split('/');
  return KINDS[kind](name, ...more);
}

function rendered([key, { method, keep, revision }]: [string, Template]) {
  return manifest(key, annotated({ 'davit.dev/deploy-method': method, revision: `${revision}`, ...(keep && KEEP) }));
}

function dice(seed: number) {
  let throws = 0;
  const next = () => createHash('sha256').update(`${seed}/${throws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    chance: (probability: number) => next() < probability,
    pick: <Item>(items: Iterable<Item>): Item => {
      const all = [...items];
      return all[Math.floor(next() * all.length)];
    },
  };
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
      set('add', target, { method: methodFor(target), keep: chance(0.15), revision: 1 });
    };
    const remove = () => {
      input.delete(key);
      story.push(`  remove ${key}`);
    };
    const rename = () => {
      remove();
      set('and add it as', pick(unused.filter((other) => other.split('/')[0] === key.split('/')[0])), old);
    };
    const change = () => set('change', key, { ...old, revision: old.revision + 1 });
    const changeMethod = () => set('change the method of', key, { ...old, method: methodFor(key) });
    const toggleKeep = () => set('toggle keep on', key, { ...old, keep: !old.keep });
    pick(input.size === 0 ? [add] : [add, add, add, remove, remove, rename, change, changeMethod, toggleKeep])();
  }

  async function run(): Promise<void> {
    const [release, input] = pick(inputs);
    do edit(input);
    while (input.size === 0 || chance(0.65));

    const command = chance(0.25) ? 'prune' : 'deploy';
    const consent = chance(0.5);
    const flags = command === 'prune' ? { allowMissing: consent } : { adopt: consent };
    const obstacles = command === 'deploy' ? model.obstacles(release, input, consent) : [];
    const isRefused = obstacles.length > 0 || (command === 'prune' && !consent && model.missing(input).length > 0);
    story.push(`${command} ${release} ${JSON.stringify(flags)}${isRefused ? ', which must be refused' : ''}`);

    const list = { apiVersion: 'v1', kind: 'List', items: [...input].map(rendered) };
    const result = await davit[command]({
      namespace: stage.namespace,
      context: stage.sandbox.context,
      kubeconfig: stage.kubeconfig,
      filenames: [folderWith({ 'app.json': JSON.stringify(list) })],
      release,
      allowMassPrune: true,
      globalTimeoutSeconds: 20,
      ...flags,
    }).catch((error) => error);

    if (isRefused) {
      expect(result).to.be.instanceOf(command === 'prune' ? davit.GuardError : davit.InputError);
      // Otherwise the same refusal would fill the rest of the history.
      for (const key of obstacles) input.delete(key);
      story.push(...obstacles.map((key) => `  remove ${key}`));
    } else {
      expect(result.status, result.stack ?? JSON.stringify(result)).to.equal('succeeded');
      model[command](release, input);
    }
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
    await (chance(0.75) ? run() : pick([copyMarks, copyMarks, copyMarks, keepByHand, deleteByHand])());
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
