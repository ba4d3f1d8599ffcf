import type { Command, Option } from 'commander';

const TRUTHS = new Map([
  ...['true', 'TRUE', 't', 'T'].map((word) => [word, true] as const),
  ...['false', 'FALSE', 'f', 'F'].map((word) => [word, false] as const),
]);
/** Only krane's own switches take their value as a separate word. After any other, `t` could be a namespace. */
const KRANE_SWITCHES = ['prune', 'verify-result', 'selector-as-filter', 'stdin', 'verbose-log-prefix'];

/** A command's words, with krane's ways of writing flags turned into those that commander reads. */
export function respell(words: readonly string[], command: Command): string[] {
  const rest = [...words];
  const respelled: string[] = [];
  const switches = new Map<Option, boolean>();
  for (let word; (word = rest.shift()) !== undefined;) {
    if (word === '--') break;
    const [, given = '', value] = /^(-[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const flag = given.replaceAll('_', '-');
    const option = command.options.find((each) => each.short === flag || each.long === flag);
    if (option?.required) {
      const values = option.variadic
        ? [...(value === undefined ? [] : [value]), ...takeList(rest)]
        : [value ?? rest.shift()];
      if (values[0] === undefined) command.error(`error: option '${option.flags}' argument missing`);
      respelled.push(...values.map((each) => `${option.long}=${each}`));
    } else {
      const setting = readSwitch(command, flag, value, rest);
      if (setting) switches.set(...setting);
      else respelled.push(word);
    }
  }
  // A switch has a flag only for what is not its default.
  const set = [...switches].filter(([{ negate }, isOn]) => isOn !== negate);
  const flags = set.map(([{ long = '' }]) => (long === '--stdin' ? '--filenames=-' : long));
  return [...flags, ...respelled, ...(rest.length > 0 ? ['--', ...rest] : [])];
}

/** A list runs up to the next flag. A `--` hands it all the remaining words. */
function takeList(rest: string[]): string[] {
  const end = rest.findIndex((word) => word.startsWith('-') && word !== '-');
  const values = rest.splice(0, end < 0 ? rest.length : end);
  return rest[0] === '--' ? [...values, ...rest.splice(0).slice(1)] : values;
}

function readSwitch(
  command: Command,
  flag: string,
  value: string | undefined,
  rest: string[],
): [Option, boolean] | undefined {
  const nameOf = (option: Option): string => option.name().replace(/^no-/, '');
  const called = (name: string): Option | undefined =>
    command.options.find((each) => !each.required && nameOf(each) === name);
  // davit's own --skip-… flags are found by their whole names first.
  const option = flag.startsWith('--') ? called(flag.slice(2)) : undefined;
  if (option === undefined) {
    const negated = value === undefined ? called(/^--(?:no|skip)-(.+)/.exec(flag)?.[1] ?? '') : undefined;
    return negated && [negated, false];
  }
  const takesNextWord = value === undefined && KRANE_SWITCHES.includes(nameOf(option)) && TRUTHS.has(rest[0] ?? '');
  const isOn = TRUTHS.get((takesNextWord ? rest.shift() : value) ?? 'true');
  return isOn === undefined ? command.error(`error: ${flag} takes true or false`) : [option, isOn];
}
