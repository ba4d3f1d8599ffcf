import { InputError } from '../../errors.ts';
import { isFields } from '../../resource/object.ts';
import { HelperResult } from '../handlebars/helper-result.ts';

/**
 * An unquoted `yes`, `no`, `on`, `off`, `y` or `n` in a bindings file. It works as a boolean, but using it as text
 * throws, because `country: no` would print "false".
 */
export class BooleanWord extends HelperResult {
  constructor(value: boolean, name: string, path: string) {
    const refuse = (): never => {
      throw new InputError(
        `${name} is used as text, but YAML reads it as a boolean in ${path}. There, put it in quotes, or write true or false.`,
      );
    };
    super(() => value, refuse);
  }
}

/**
 * Replaces each boolean in `value` that was written as yes, no or the like with a BooleanWord. `spelling` is the same
 * document, parsed with those words left as strings.
 */
export function withBooleanWords(value: unknown, spelling: unknown, path: string, name = ''): unknown {
  if (typeof value === 'boolean' && typeof spelling === 'string') return new BooleanWord(value, name, path);
  if (Array.isArray(value) && Array.isArray(spelling)) {
    return value.map((item, index) => withBooleanWords(item, spelling[index], path, `${name}[${index}]`));
  }
  if (!isFields(value) || !isFields(spelling)) return value;
  const prefix = name === '' ? '' : `${name}.`;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [key, withBooleanWords(child, spelling[key], path, prefix + key)]),
  );
}
