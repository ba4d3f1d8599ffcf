import { InputError } from '../../errors.ts';
import { isFields } from '../../resource/object.ts';
import { Fragment } from '../handlebars/helper-result.ts';

/** An unquoted `yes`, `no`, `on`, `off`, `y` or `n` in a bindings file. As text, `country: no` would become "false". */
export class BooleanWord extends Fragment {
  constructor(value: boolean, name: string, path: string) {
    const refuse = (): never => {
      throw new InputError(
        `${name} is used as text, but YAML reads it as a boolean in ${path}. There, put it in quotes, or write true or false.`,
      );
    };
    super(() => value, refuse);
  }
}

/** Marks the booleans of `value` that are text in `spelling`, the same document read without those words. */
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
