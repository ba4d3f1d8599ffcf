import { PassThrough } from 'node:stream';
import { mock } from 'node:test';
import { expect } from 'chai';
import { Activity } from '../../lib/report/terminal/activity.ts';
import { frameOf } from '../../lib/report/terminal/live-view.ts';
import { openTerminal } from '../../lib/report/terminal/terminal.ts';
import { describerIn } from '../../lib/resource/identity.ts';

const id = (name) => ({ group: 'apps', kind: 'Deployment', namespace: 'shop', name });
const awaiting = (name, badSign?) => ({ type: 'progress', id: id(name), detail: '0 of 1 ready', badSign }) as const;

describe('the list of objects that are being waited for', () => {
  afterEach(() => mock.timers.reset());

  it('fits the live view however long it is, with bad signs first', () => {
    const activity = new Activity();
    activity.follow({ type: 'stage', stage: 'verify' });
    for (let index = 0; index < 500; index++)
      activity.follow(awaiting(`${'long-'.repeat(20)}${index}`, index === 499 ? 'it crashes' : undefined));
    const now = Date.now();
    const rows = frameOf(activity, describerIn('shop'), { start: now - 65_000, now, width: 80, height: 10 }).map(
      ([text]) => text,
    );
    expect(rows).to.have.length(12);
    expect(rows[0]).to.include('Verifying · 1m05s');
    expect(rows.slice(1, 3).join('\n')).to.match(/Deployment\/long.*….*499 +0s {2}0 of 1 ready\n +it crashes/);
    expect(rows.at(-1)).to.equal('  and 491 more');
    expect(Math.max(...rows.map(({ length }) => length))).to.be.below(80);
  });

  it('is repeated every 30 s without a terminal, until the objects have their verdicts', async () => {
    mock.timers.enable({ apis: ['setInterval', 'Date'] });
    const stream = new PassThrough({ encoding: 'utf8' });
    const terminal = await openTerminal(stream as never, { command: 'deploy', namespace: 'shop', context: 'prod' }, {});
    terminal.onEvent({ type: 'stage', stage: 'queue' });
    mock.timers.tick(30_000);
    for (const event of [awaiting('web'), awaiting('jobs')]) terminal.onEvent(event);
    terminal.onEvent({ ...awaiting('jobs'), detail: '' });
    mock.timers.tick(30_000);
    await terminal.close({} as never);
    expect(stream.read().trim().split('\n')).to.eql([
      '[INFO][1970-01-01T00:00:30Z]\tStill at work: Waiting for the lock',
      '[INFO][1970-01-01T00:01:00Z]\tStill waiting for:',
      '[INFO][1970-01-01T00:01:00Z]\t  Deployment/web, for 30s: 0 of 1 ready',
    ]);
  });
});
