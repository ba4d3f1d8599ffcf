import { stripVTControlCharacters } from 'node:util';
import cliTruncate from 'cli-truncate';
import { createLogUpdate } from 'log-update';
import wrapAnsi from 'wrap-ansi';
import type { Describe } from '../../resource/identity.ts';
import { elapsed } from '../lines.ts';
import type { Activity, Frame, PendingObject } from './activity.ts';
import { painter, type Row } from './colors.ts';

export interface LiveView {
  /** Writes a permanent line, wrapped between words. The next frame draws the view again below it. */
  readonly writeAbove: (line: string) => void;
  /** Hides the view while `work` runs. */
  readonly hiding: <Result>(work: () => Promise<Result>) => Promise<Result>;
  readonly stop: () => void;
}

const FRAME_MS = 100;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const MAX_ROWS = 10;
/** Wrapping a longer line would block the process for too long, so the terminal is left to do it. */
const MAX_WRAPPED_LENGTH = 4000;

/** Opens a view at the bottom of the terminal that shows what is still in progress. */
export function openLiveView(stream: NodeJS.WriteStream, rowsOf: (frame: Frame) => Row[]): LiveView {
  // A hidden cursor would stay hidden if the process were killed.
  const update = createLogUpdate(stream, { showCursor: true });
  const paint = painter(stream);
  const start = Date.now();
  let isHidden = false;
  const timer = setInterval(() => {
    // Frames would pile up in memory while the terminal isn't reading.
    if (stream.writableLength > 0) return;
    const [width, height] = [stream.columns || 80, Math.min(MAX_ROWS, (stream.rows || 24) - 3)];
    const rows = isHidden ? [] : rowsOf({ start, now: Date.now(), width, height });
    if (rows.length > 0) update(rows.map((row) => cliTruncate(paint(row), width - 1)).join('\n'));
    else update.clear();
  }, FRAME_MS).unref();
  return {
    writeAbove(line) {
      const indent = ' '.repeat(Math.min(stripVTControlCharacters(line).search(/\S|$/), 8) + 2);
      const width = stream.columns || 80;
      const fits = stripVTControlCharacters(line).length <= width;
      const wrapped =
        fits || line.length > MAX_WRAPPED_LENGTH
          ? line
          : wrapAnsi(line, width - indent.length, { trim: false }).replaceAll(/ *\n */g, `\n${indent}`);
      update.clear();
      stream.write(`${wrapped}\n`);
    },
    async hiding(work) {
      isHidden = true;
      update.clear();
      return work().finally(() => (isHidden = false));
    },
    stop() {
      clearInterval(timer);
      update.clear();
    },
  };
}

export function spinnerAt(now: number): string {
  return SPINNER[Math.floor(now / FRAME_MS) % SPINNER.length] ?? '';
}

export function frameOf({ heading, writes, verdicts, pending }: Activity, describe: Describe, frame: Frame): Row[] {
  if (heading === undefined) return [];
  const { start, now, width, height } = frame;
  const counts = [
    ...(writes.done < writes.total ? [`${writes.done}/${writes.total} written`] : []),
    ...(verdicts.done < verdicts.total ? [`${verdicts.done}/${verdicts.total} done`] : []),
    elapsed(now - start),
  ];
  const shown: PendingObject[] = [];
  let room = height;
  for (const each of pending) if ((room -= each.badSign ? 2 : 1) >= 0) shown.push(each);
  const nameWidth = Math.min(Math.max(...shown.map(({ id }) => describe(id).length)), Math.floor(width * 0.45));
  const rowsOf = ({ id, since, detail, badSign }: PendingObject): Row[] => {
    const name = cliTruncate(describe(id), nameWidth, { position: 'middle' }).padEnd(nameWidth);
    const row: Row = [`  ${name} ${elapsed(now - since).padStart(5)}  ${detail}`, undefined];
    return badSign ? [row, [`    ${badSign}`, 'yellow']] : [row];
  };
  return [
    [`${spinnerAt(now)} ${heading} · ${counts.join(' · ')}`, 'cyan'],
    ...shown.flatMap(rowsOf),
    ...(pending.length > shown.length ? [[`  and ${pending.length - shown.length} more`, 'dim'] as const] : []),
  ];
}
