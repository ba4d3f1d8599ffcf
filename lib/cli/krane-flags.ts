import type { Command, Option } from 'commander';

const BOOLEANS = new Map([
  ...['true', 'TRUE', 't', 'T'].map((word) => [word, true] as const),
  ...['false', 'FALSE', 'f', 'F'].map((word) => [word, false] as const),
]);
/** Only krane's own switches take their value as a separate word. After any other, `t` could be a namespace. */
const KRANE_SWITCHES = ['prune', 'verify-result', 'selector-as-filter', 'stdin', 'verbose-log-prefix'];

/** Rewrites krane's ways of writing flags into those that commander understands. */
export function normalizeFlags(words: readonly string[], command: Command): string[] {
  const rest = [...words];
  const normalized: string[] = [];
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
      normalized.push(...values.map((each) => `${option.long}=${each}`));
    } else {
      const setting = readSwitch(command, flag, value, rest);
      if (setting) switches.set(...setting);
      // This flag is unknown, and the error must not quote its value, which may hold a password.
      else normalized.push(value === undefined ? word : `${given}=…`);
    }
  }
  // Commander knows a switch only by the flag that changes its default, such as `--no-prune`.
  const set = [...switches].filter(([{ negate }, isOn]) => isOn !== negate);
  // A switch that is given its default still overrides a project file.
  for (const [option, isOn] of switches)
    if (isOn === option.negate) command.setOptionValueWithSource(option.attributeName(), isOn, 'cli');
  const flags = set.map(([{ long = '' }]) => (long === '--stdin' ? '--filenames=-' : long));
  return [...flags, ...normalized, ...(rest.length > 0 ? ['--', ...rest] : [])];
}

/** Takes the values of a list flag from `rest`. They run up to the next flag, or after `--` to the end. */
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
  const switchNamed = (name: string): Option | undefined =>
    command.options.find((each) => !each.required && nameOf(each) === name);
  // davit's own --skip-… flags are found by their whole names first.
  const option = flag.startsWith('--') ? switchNamed(flag.slice(2)) : undefined;
  if (option === undefined) {
    const negated = value === undefined ? switchNamed(/^--(?:no|skip)-(.+)/.exec(flag)?.[1] ?? '') : undefined;
    return negated && [negated, false];
  }
  const takesNextWord = value === undefined && KRANE_SWITCHES.includes(nameOf(option)) && BOOLEANS.has(rest[0] ?? '');
  const isOn = BOOLEANS.get((takesNextWord ? rest.shift() : value) ?? 'true');
  return isOn === undefined ? command.error(`error: ${flag} takes true or false`) : [option, isOn];
}
