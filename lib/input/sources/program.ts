import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { DavitError, InputError, inputErrorAt, messageOf } from '../../errors.ts';
import { untilAborted } from '../../util/concurrency.ts';
import { killProcessTree } from '../../util/process-tree.ts';
import { loadSpawn } from '../../util/spawn.ts';
import { checkSize, decode } from '../text.ts';

/** What limits every program that loading the input runs. */
export interface ProgramLimits {
  readonly signal?: AbortSignal;
  readonly globalTimeoutSeconds?: number;
}

interface Invocation extends ProgramLimits {
  /** The file or folder that errors are reported for. */
  readonly path: string;
  /** Values and secrets go here, because any user of the machine can see a command line. */
  readonly stdin?: string;
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string;
  /** Its stdout is a message like its stderr, and not data. */
  readonly isOutputAMessage?: boolean;
}

/** Enough to pull a chart or a remote base, and to ask a key service. */
const DEFAULT_SECONDS = 120;
const MAX_MESSAGE_LENGTH = 4000;
const LAST_MESSAGES_MS = 500;

/** A program has ended with an error. */
export class ProgramError extends InputError {
  readonly stderr: string;

  constructor(path: string, summary: string, stderr: string) {
    super([{ file: path, message: `${summary}${stderr && `:\n${withoutLongTail(stderr)}`}` }]);
    this.stderr = stderr;
  }
}

/** Runs a program of PATH and returns its output, or undefined if it is not installed. Partial output is never used. */
export async function runProgram(
  command: string,
  args: readonly string[],
  invocation: Invocation,
): Promise<string | undefined> {
  const {
    path,
    stdin,
    env,
    cwd,
    isOutputAMessage,
    signal,
    globalTimeoutSeconds: seconds = DEFAULT_SECONDS,
  } = invocation;
  const spawn = await loadSpawn();
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  // A program that fails early doesn't read its input.
  child.stdin.on('error', () => {}).end(stdin);
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  const messages = (): string => Buffer.concat(stderr).toString().trim();
  const timeout = AbortSignal.timeout(Math.min(Math.ceil(seconds * 1000), 2 ** 31 - 1));
  try {
    const ended = Promise.all([
      once(child, 'close'),
      collect(child.stdout, isOutputAMessage ? stderr : stdout, path),
      collect(child.stderr, stderr, path),
    ]);
    // A check may leave a process in the background that holds the pipes open. Its exit code is all that counts.
    const exited = isOutputAMessage
      ? [once(child, 'exit').then(() => sleep(LAST_MESSAGES_MS, undefined, { ref: false }))]
      : [];
    await untilAborted(Promise.race([ended, ...exited]), AbortSignal.any(signal ? [signal, timeout] : [timeout]));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    if (error === timeout.reason)
      throw new ProgramError(
        path,
        `${command} did not finish within ${seconds}s, the limit of --global-timeout`,
        messages(),
      );
    throw error instanceof DavitError || error === signal?.reason
      ? error
      : inputErrorAt(path, `${command} can't be run: ${messageOf(error)}`);
  } finally {
    killProcessTree(child);
    // A process that has outlived the program may hold the pipes open, which would keep this process from exiting.
    for (const stream of child.stdio) stream?.destroy();
  }
  if (child.exitCode === 0) return decode(Buffer.concat(stdout), path);
  throw new ProgramError(
    path,
    `${command} ended with ${child.signalCode ?? `exit code ${child.exitCode}`}`,
    messages(),
  );
}

export function missingProgramError(path: string, purpose: string, programs: string): InputError {
  return inputErrorAt(path, `davit needs ${programs} to ${purpose}, and found none on PATH. Install it.`);
}

async function collect(stream: Readable, chunks: Buffer[], path: string): Promise<void> {
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    checkSize((size += chunk.length), path);
    chunks.push(chunk);
  }
}

/** Cuts at the end of a line, since half of a secret would not be recognised and redacted. */
function withoutLongTail(text: string): string {
  const end = text.indexOf('\n', MAX_MESSAGE_LENGTH);
  return end < 0 ? text : `${text.slice(0, end)}\n…`;
}
