import type { Argument, Command, Option } from 'commander';
import { bindingsFiles, contexts, namesInProject } from './names.ts';

export interface Candidate {
  readonly word: string;
  readonly description?: string;
}

/** `files` leaves the word to the shell, which knows best how to complete a path. */
export type Candidates = readonly Candidate[] | 'files';

export type DefineProgram = (options: { isForEnvironment: boolean }) => Command;

/** What the words before the cursor have said. */
interface Line {
  readonly argumentCount: number;
  /** The last value of each flag, by the flag's name. */
  readonly values: ReadonlyMap<string, string>;
  /** The flag that the next word would be a value of. */
  readonly openFlag: Option | undefined;
  /** Whether that flag has no value yet. */
  readonly needsValue: boolean;
}

const TAKES_PATH = /<(paths\.\.\.|file|folder)>$/;

/** Returns what the last of these words could become. They are the words after `davit`, without their quotes. */
export async function candidatesFor(words: readonly string[], define: DefineProgram): Promise<Candidates> {
  const [earlier, current] = [words.slice(0, -1), words.at(-1) ?? ''];
  const program = define({ isForEnvironment: earlier.some((word) => /^--env(=|$)/.test(word)) });
  const candidates = await candidatesIn(program, earlier, current);
  if (candidates === 'files') return candidates;
  // A control character could end the candidate's line, or control the terminal.
  return candidates.filter(({ word }) => word.startsWith(current) && !/[\p{Cc}\p{Bidi_Control}]/u.test(word));
}

async function candidatesIn(program: Command, earlier: readonly string[], current: string): Promise<Candidates> {
  const [name, ...rest] = earlier;
  if (name === undefined) return current.startsWith('-') ? flagsOf(program) : commandsOf(program);
  if (name === 'help') return rest.length === 0 ? commandsOf(program) : [];
  const command = program.commands.find((each) => each.name() === name);
  if (command === undefined || rest.includes('--')) return [];

  const line = readLine(command, rest);
  const { flag, value } = readFlag(command, current);
  if (flag && value !== undefined) {
    const values = await valuesOf(flag, line, value);
    const prefix = current.slice(0, current.length - value.length);
    return values === 'files' ? values : values.map(({ word }) => ({ word: prefix + word }));
  }
  if (current.startsWith('-') && !line.needsValue) return flagsOf(command);
  if (line.openFlag) return valuesOf(line.openFlag, line, current);
  const argument = command.registeredArguments[line.argumentCount];
  return argument ? argumentValuesOf(argument) : flagsOf(command);
}

/** Reads the words as `normalizeFlags` does: a list runs up to the next flag. Unlike it, this accepts any mistake. */
function readLine(command: Command, words: readonly string[]): Line {
  const values = new Map<string, string>();
  let argumentCount = 0;
  let openFlag: Option | undefined;
  let needsValue = false;
  for (const word of words) {
    let value: string | undefined = word;
    if (word.startsWith('-') && word !== '-' && (!needsValue || openFlag?.variadic)) {
      const read = readFlag(command, word);
      [openFlag, value] = [read.flag?.required ? read.flag : undefined, read.value];
    } else if (openFlag === undefined) {
      argumentCount++;
    }
    needsValue = openFlag !== undefined && value === undefined;
    if (openFlag === undefined || value === undefined) continue;
    values.set(openFlag.name(), value);
    if (!openFlag.variadic) openFlag = undefined;
  }
  return { argumentCount, values, openFlag, needsValue };
}

/** Reads `--flag` or `--flag=value`. */
function readFlag(command: Command, word: string): { flag: Option | undefined; value: string | undefined } {
  const [, given = '', value] = /^(-[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
  const spelled = given.replaceAll('_', '-');
  return { flag: command.options.find(({ short, long }) => short === spelled || long === spelled), value };
}

function commandsOf(program: Command): Candidate[] {
  const commands = program.createHelp().visibleCommands(program);
  return commands.map((command) => ({ word: command.name(), description: command.description() }));
}

function flagsOf(command: Command): Candidate[] {
  const flags = command.createHelp().visibleOptions(command);
  return flags.flatMap(({ short, long, description }) =>
    [long, short].filter((word) => word !== undefined).map((word) => ({ word, description })),
  );
}

async function valuesOf(flag: Option, { values }: Line, current: string): Promise<Candidates> {
  const name = flag.name();
  if (flag.argChoices) return asCandidates(flag.argChoices);
  if (TAKES_PATH.test(flag.flags)) return 'files';
  if (name === 'bindings') return asCandidates(bindingsFiles(current));
  if (name !== 'env' && name !== 'release' && name !== 'cluster') return [];
  return asCandidates(await namesInProject(name, { project: values.get('project'), env: values.get('env') }));
}

async function argumentValuesOf(argument: Argument): Promise<Candidates> {
  if (argument.name() === 'FOLDER') return 'files';
  return asCandidates(argument.name() === 'CONTEXT' ? await contexts() : (argument.argChoices ?? []));
}

function asCandidates(words: readonly string[]): Candidate[] {
  return words.map((word) => ({ word }));
}
