/** One thing that is wrong. If a file is at fault, it names the file, and the line where that is known. */
export interface Problem {
  readonly message: string;
  readonly file?: string;
  readonly line?: number;
}

/** A failure that davit can explain. Its message says what, where and what to do next, and holds no secret. */
export class DavitError extends Error {
  override readonly name: string = 'DavitError';
  /** The same as the message, as data. */
  readonly problems: readonly Problem[];

  constructor(problems: string | readonly Problem[]) {
    const list = typeof problems === 'string' ? [{ message: problems }] : problems;
    super(list.map(formatProblem).join('\n'));
    this.problems = list;
  }
}

/** The templates or the options are wrong, by davit's rules or the server's. Nothing was written. */
export class InputError extends DavitError {
  override readonly name = 'InputError';
}

/** The input looks like a mistake that would delete too much. Nothing was written. */
export class GuardError extends DavitError {
  override readonly name = 'GuardError';
}

/** The cluster can't be reached, refuses a request, or is in no state to be deployed to. */
export class ClusterError extends DavitError {
  override readonly name: string = 'ClusterError';
}

export class TimeoutError extends DavitError {
  override readonly name = 'TimeoutError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns `file:line: message`, without the parts that the problem lacks. */
export function formatProblem({ message, file, line }: Problem): string {
  if (file === undefined) return message;
  return line === undefined ? `${file}: ${message}` : `${file}:${line}: ${message}`;
}

/** Makes a problem for a source location, which is `file:line`, only a file, or empty. */
export function problemAt(source: string, message: string): Problem {
  if (source === '') return { message };
  const [, file, line] = /^(.*):(\d+)$/s.exec(source) ?? [];
  return file === undefined ? { message, file: source } : { message, file, line: Number(line) };
}

export function inputErrorAt(source: string, message: string): InputError {
  return new InputError([problemAt(source, message)]);
}

/** Makes one error with the problems of all these errors. A problem that several of them have is listed once. */
export function combinedError(errors: readonly InputError[]): InputError {
  const problems = errors.flatMap((error) => error.problems);
  return new InputError([...new Map(problems.map((problem) => [formatProblem(problem), problem])).values()]);
}

/** Maps every item, and reports the input errors of all of them together, so that one run shows all there is to fix. */
export function mapReportingAll<Item, Result>(items: readonly Item[], transform: (item: Item) => Result): Result[] {
  const results: Result[] = [];
  const errors: InputError[] = [];
  for (const item of items) {
    try {
      results.push(transform(item));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      errors.push(error);
    }
  }
  if (errors.length > 0) throw combinedError(errors);
  return results;
}

/** An error as JSON output has it. */
export interface ErrorSummary {
  readonly type: string;
  readonly message: string;
}

/** Returns the class of an error that the library's interface has. Subclasses of those are davit's own business. */
export function classOf(error: DavitError): typeof DavitError {
  return [InputError, GuardError, ClusterError, TimeoutError].find((kind) => error instanceof kind) ?? DavitError;
}

export function summarizeError(error: DavitError): ErrorSummary {
  return { type: new (classOf(error))('').name, message: error.message };
}
