import { configure } from 'safe-stable-stringify';
import { InputError } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { Fragment } from './helper-result.ts';
import { refuseAlteredKeys } from '../yaml/altered-keys.ts';
import type { Budget } from '../limits.ts';
import type { Output } from './source-map.ts';
import type { Slots } from './placeholders.ts';
import { parseYaml, type YamlDocument } from '../yaml/parse.ts';

/** Keeps keys in the order in which they were written, as krane does. */
const stringify = configure({ deterministic: false });

/** A partial that shares its line with something else. It is one YAML value, and inside text it is JSON. */
export function partialAsValue(
  rendered: Output,
  place: string,
  { slots, warn, budget }: { readonly slots: Slots; readonly warn: Warn; readonly budget: Budget },
): Fragment {
  const parse = (): Pick<YamlDocument, 'value' | 'alteredKeys'> => {
    const [first, second] = parseYaml(slots.toSource(rendered, place), warn, budget);
    if (second) throw new InputError('a partial of several documents must stand on a line of its own.');
    return first ?? { value: null, alteredKeys: [] };
  };
  const asValue = (): unknown => {
    const { value, alteredKeys } = parse();
    slots.alteredKeys.push(...alteredKeys);
    return value;
  };
  const asText = (isValueExpected = false): string => {
    const { value, alteredKeys } = parse();
    refuseAlteredKeys(alteredKeys);
    const isCollection = typeof value === 'object' && value !== null;
    // A scalar that is joined to other text, as in `{{> name}}-web`, must not bring quotes with it.
    return isCollection || isValueExpected ? (stringify(value) ?? 'null') : slots.fill(rendered.text.trim());
  };
  return new Fragment(asValue, asText);
}
