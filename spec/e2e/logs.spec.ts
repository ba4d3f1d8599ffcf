import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text as textOf } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import type { Reshape } from '../sandbox/proxies/fault.ts';
import type { Fault, Intercept } from '../sandbox/proxy.ts';
import { ROOT } from '../support/cli.ts';
import { behaving, container, secret, taskPod } from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe("a task's log", () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  const PASSWORD = 'correct-horse-battery';
  const LINES = ['one', 'same', 'same', 'same', `password ${PASSWORD}`, 'last'];
  const SHOWN = LINES.map((line) => line.replace(PASSWORD, '[redacted]'));
  const task = (lines, ...more) =>
    taskPod(
      'migrate',
      container({ envFrom: [{ secretRef: { name: 'db' } }] }),
      behaving('complete', { logs: lines.join('\n') }),
      ...more,
    );
  const input = (pod) => [secret('db', { password: PASSWORD }), pod];
  const linesIn = (output: string) => [...output.matchAll(/ app \| (.*)/g)].map(([, line]) => line);
  const deployThrough = (intercept: Intercept, pod = task(LINES), ...flags): Promise<string> =>
    stage.through(intercept, async () => exited(0, await stage.deploy(input(pod), ...flags)));

  /** Applies `faults` to successive log requests, and `then` to all later ones. */
  const inTurn =
    (faults: Fault[], then?: Fault): Intercept =>
    ({ path }) =>
      path.includes('/log?') ? (faults.shift() ?? then) : undefined;

  /** Forwards the log up to the end of `marker`, and then ends the response. */
  const endingAfter = (marker: string, how: 'cleanly' | 'with a reset'): Fault => ({
    async *reshape(body) {
      const log = await textOf(body);
      yield log.slice(0, log.indexOf(marker) + marker.length);
      if (how === 'with a reset') throw await sleep(100, new Error('reset'));
    },
  });

  for (const how of ['with a reset', 'cleanly'] as const) {
    it(`is resumed without a lost or repeated line when it ends early ${how}`, async () => {
      const faults = [endingAfter('same\n', how), endingAfter('correct-horse', how)];
      const output = await deployThrough(({ path }) => (path.includes('follow=true') ? faults.shift() : undefined));
      expect(linesIn(output)).to.eql(SHOWN);
      expect(output).not.to.include('WARN');
    });
  }

  it('is resumed while the container is still running', async () => {
    const pod = task(['one'], behaving('run'));
    const ended: Fault = { status: 200, body: '' };
    const faults = [ended];
    const deploying = deployThrough(inTurn(faults), pod);
    await eventually(() => expect(faults).to.eql([]));
    await stage.patch(pod, behaving('complete', { logs: 'one\ntwo' }));
    expect(linesIn(await deploying)).to.eql(['one', 'two']);
  });

  it("is reported as incomplete after its last whole line if it can't be resumed", async () => {
    const output = await deployThrough(inTurn([endingAfter('correct-horse', 'cleanly')], { status: 500 }));
    expect(linesIn(output)).to.eql(SHOWN.slice(0, 4));
    expect(output).to.include('the log of app is incomplete, and anything after line 4 is missing');
  });

  it('is awaited for as long as it keeps arriving after the pod has ended', async () => {
    const slowly: Reshape = async function* (body) {
      for (const line of (await textOf(body)).split(/(?<=\n)/)) yield await sleep(700, line);
    };
    expect(linesIn(await deployThrough(inTurn([{ reshape: slowly }])))).to.eql(SHOWN);
  });

  async function* endless() {
    for (;;) yield await sleep(100, 'tick\n');
  }

  it('is not awaited beyond the timeout', async () => {
    const output = await deployThrough(inTurn([{ reshape: endless }]), task(LINES), '--global-timeout', '3s');
    expect(output).to.include('the log was still arriving when davit stopped waiting');
  });

  it('does not delay the run for a sidecar that never ends', async () => {
    const sidecar = { spec: { initContainers: [{ name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' }] } };
    const intercept: Intercept = ({ path }) => (path.includes('container=proxy') ? { reshape: endless } : undefined);
    const output = await deployThrough(intercept, task(LINES, sidecar));
    expect(linesIn(output)).to.eql(SHOWN);
    expect(output).to.include('the log of proxy is incomplete');
  });

  it('has a huge line truncated, with the number of omitted characters and no part of a secret', async () => {
    const huge: Reshape = async function* (body) {
      for (let count = 0; count < 10; count++) yield PASSWORD.repeat(50_000);
      yield '\n';
      yield* body;
    };
    const [first, ...rest] = linesIn(await deployThrough(inTurn([{ reshape: huge }])));
    expect(first?.replaceAll('[redacted]', '')).to.match(/^ \[104\d{5} more characters of this line are omitted\]$/);
    expect(rest).to.eql(SHOWN);
  });

  it('is printed in full to a reader that pauses, and the lock is still renewed', async () => {
    const COUNT = 5000;
    const long: Reshape = async function* (body) {
      for (let count = 0; count < COUNT; count++) yield `${'x'.repeat(1000)}\n`;
      yield* body;
    };
    await stage.through(inTurn([{ reshape: long }]), async () => {
      const args = ['deploy', stage.namespace, 'sandbox', ...inputOf(input(task(LINES)))];
      const env = { PATH: process.env.PATH, KUBECONFIG: stage.kubeconfig };
      const child = spawn(`${ROOT}exe/davit`, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
      try {
        await eventually(async () => expect(JSON.parse((await stage.record()).data.lock).renewals).to.be.above(0));
        const [output, [code]] = await Promise.all([textOf(child.stderr), once(child, 'close')]);
        expect([code, linesIn(output).length, linesIn(output).at(-1)]).to.eql([0, COUNT + LINES.length, 'last']);
      } finally {
        child.kill('SIGKILL');
      }
    });
  });
});
