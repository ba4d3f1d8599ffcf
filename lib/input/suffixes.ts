import { basename } from 'node:path';
import { InputError } from '../errors.ts';

const SUFFIXES = ['yaml', 'yml', 'yaml.hbs', 'yml.hbs'];
/** Suffixes of other formats that are one letter away from YAML's, such as .xml, .iml, .haml and .xaml. */
const OTHER_FORMAT = /^([b-su-x]?ml|[bcdhmrsx]aml|eyaml)(\.|$)/;
const EDITOR_BACKUP = /[~#]$/;
/** Many real suffixes are one letter away from .json, so its typos are listed. */
const JSON_TYPO = /\.(jsn|jso|josn|jsno|sjon|jon|jsom|jsonn|jsson|jjson)$/;

/** Refuses a file that davit would pass over only because its suffix has a typo. */
export function refuseMistypedSuffix(path: string): void {
  const intended = intendedSuffix(basename(path).toLowerCase());
  if (intended === undefined) return;
  throw new InputError(
    `${path}: the suffix looks like a typo of .${intended}. Rename the file, or move it out of the input.`,
  );
}

function intendedSuffix(name: string): string | undefined {
  if (EDITOR_BACKUP.test(name)) return undefined;
  if (JSON_TYPO.test(name)) return 'json';
  // The dot is missing, or is the key beside it.
  const undotted = SUFFIXES.find((suffix) => name.endsWith(suffix) && !name.slice(0, -suffix.length).includes('.'));
  if (undotted !== undefined && name !== undotted) return undotted;
  // A comma is the usual typo of the dot itself.
  const [, ...parts] = name.split(/[.,]/);
  const endings = parts.map((_, index) => parts.slice(index).join('.')).filter((ending) => !OTHER_FORMAT.test(ending));
  const exact = SUFFIXES.find((suffix) => endings.includes(suffix));
  if (exact !== undefined) return name.endsWith(`.${exact}`) ? undefined : exact;
  return SUFFIXES.find((suffix) => endings.some((ending) => isOneTypoApart(ending, suffix)));
}

/** Whether one character is added, dropped, replaced, or swapped with the next. */
function isOneTypoApart(typed: string, intended: string): boolean {
  let same = 0;
  while (same < typed.length && typed[same] === intended[same]) same++;
  const [a, b] = [typed.slice(same), intended.slice(same)];
  const isSwap = a === b.charAt(1) + b.charAt(0) + b.slice(2);
  return isSwap || a.slice(1) === b || a === b.slice(1) || a.slice(1) === b.slice(1);
}
