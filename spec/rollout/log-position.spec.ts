import { expect } from 'chai';
import { parseLogLine } from '../../lib/rollout/logs/log-line.ts';
import { LogPosition } from '../../lib/rollout/logs/log-position.ts';

describe('the position in a log', () => {
  const read = (position: LogPosition, ...seconds: string[]) =>
    seconds.map((at) => position.advance(parseLogLine({ text: `2030-01-01T02:00:${at}+02:00 same`, omitted: 0 })));

  it('resumes from the newest second, and skips the lines of that second that were already read', () => {
    const position = new LogPosition();
    read(position, '01.5', '02.2', '02.1', '02.2');
    expect(position.rewind()).to.equal('2030-01-01T00:00:02Z');
    expect(read(position, '02.2', '02.1', '02.2', '02.2', '03.0')).to.eql(['seen', 'seen', 'seen', 'new', 'new']);
  });

  it('notices a gap when the lines that were read have been rotated away', () => {
    const position = new LogPosition();
    read(position, '01.1', '01.2');
    position.rewind();
    expect(read(position, '09.0', '09.1')).to.eql(['after-gap', 'new']);
  });
});
