import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect } from 'chai';
import { LogPacer } from '../../lib/report/terminal/log-pacer.ts';

describe('task logs, when the reader of the output has stalled', () => {
  const COUNT = 10_000;

  async function logUnread() {
    const stream = new PassThrough();
    const printed: string[] = [];
    const print = ({ text }) => void (printed.push(text.trim()), stream.write(text));
    const pacer = new LogPacer(stream, print, 10);
    // The pacer's own timer doesn't keep a process alive.
    const keepAlive = setInterval(() => {}, 1000);
    for (let index = 1; index <= COUNT; index++) {
      await pacer.print({ level: 'info', text: String(index).padEnd(1000) })?.resumeAfter;
    }
    clearInterval(keepAlive);
    return { stream, pacer, printed };
  }

  it('are bounded, and end with a count of the dropped lines and the last lines', async () => {
    const { stream, pacer, printed } = await logUnread();
    pacer.flush();
    const notice = printed.at(-101)!;
    expect(notice).to.include('log lines were dropped');
    expect([parseInt(notice) + printed.length - 1, printed.at(-1)]).to.eql([COUNT, String(COUNT)]);
    expect(stream.writableLength).to.be.below(2 * 2 ** 20);
  });

  it('are printed again once the reader is back', async () => {
    const { stream, pacer, printed } = await logUnread();
    await once(stream.resume(), 'drain');
    pacer.print({ level: 'info', text: 'next' });
    expect(printed.slice(-2)).to.eql([String(COUNT), 'next']);
  });
});
