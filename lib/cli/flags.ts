import { type Command, InvalidArgumentError, Option } from 'commander';
import * as v from 'valibot';
import { type Flag, flagOf } from '../commands/option-types.ts';
import type { Confirm, Listener } from '../events.ts';
import type { OutputFormat } from '../report/output.ts';
import type { Fields } from '../resource/object.ts';
import { DURATION_EXAMPLES, parseDuration } from '../util/duration.ts';

/** The flags that only the command line has. The others come from the commands' option schemas. */
export interface CliFlags {
  readonly output?: OutputFormat;
  readonly verboseLogPrefix?: boolean;
  readonly yes?: boolean;
  readonly dryRun?: boolean;
  readonly exitCode?: boolean;
  readonly filenames?: readonly string[];
  readonly bindings?: readonly string[];
}

const SECONDS_SUFFIX = /Seconds$/;

/** Adds a flag for each option of the schema that has one, and the command line's own flags that go with them. */
export function addFlags(command: Command, entries: v.ObjectEntries): void {
  for (const [key, schema] of Object.entries(entries)) {
    const flag = flagOf(schema);
    if (flag) command.addOption(optionFor(key, schema, flag));
    if (key === 'filenames') command.option('--stdin', 'the same as -f -');
    if (key === 'confirm') command.option('--yes', "don't ask before deleting");
    if (key !== 'context' || schema.type === 'optional') continue;
    command
      .addOption(new Option('--output <format>', 'print the result as one document').choices(['json', 'markdown']))
      .option('--verbose-log-prefix', 'name the context and the namespace in every line');
  }
}

/** Returns the options that a parsed command line gives to its function. The function itself checks them. */
export function optionsFrom(command: Command, entries: v.ObjectEntries, hooks: Hooks): object {
  const args = command.registeredArguments.map((arg, index): [string, unknown] => [
    arg.name().toLowerCase(),
    command.processedArgs[index],
  ]);
  const others: Fields = { ...Object.fromEntries(args), ...hooks };
  const options = Object.entries(entries).map(([key, schema]): [string, unknown] => {
    const flag = flagOf(schema);
    if (flag === undefined) return [key, others[key]];
    const name = key.replace(SECONDS_SUFFIX, '');
    // A switch's default must not override what a project file says.
    const value: unknown = command.getOptionValueSource(name) === 'default' ? undefined : command.getOptionValue(name);
    // Commander would quote a value that fails to parse, and that value may be a secret. So it is parsed here.
    return [key, flag.parse && typeof value === 'string' ? flag.parse(value) : value];
  });
  return Object.fromEntries(options);
}

function optionFor(key: string, schema: v.GenericSchema, { help, value, short, isRequired }: Flag): Option {
  const name = key.replace(SECONDS_SUFFIX, '').replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const byDefault = v.getDefault(schema) as boolean | number | string | string[] | undefined;
  if (value === undefined) return new Option(byDefault === true ? `--no-${name}` : `--${name}`, help);

  const isDuration = SECONDS_SUFFIX.test(key);
  const shownDefault = [byDefault ?? []].flat().join(' ');
  const description = shownDefault === '' ? help : `${help} (default: ${shownDefault}${isDuration ? 's' : ''})`;
  const option = new Option(`${short ? `${short}, ` : ''}--${name} <${value}>`, description);
  option.makeOptionMandatory(isRequired ?? schema.type !== 'optional');
  return isDuration ? option.argParser(parseSeconds) : option;
}

function parseSeconds(duration: string): number {
  const value = parseDuration(duration);
  if (value === undefined) throw new InvalidArgumentError(`It must be ${DURATION_EXAMPLES}.`);
  return value;
}

/** The options that the command line supplies by itself. */
export interface Hooks {
  readonly onEvent: Listener;
  readonly signal: AbortSignal;
  readonly confirm: Confirm | undefined;
}
