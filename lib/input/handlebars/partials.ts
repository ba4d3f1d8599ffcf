import { configure } from 'safe-stable-stringify';
import { InputError } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import type { Budget } from '../limits.ts';
import { refuseAlteredKeys } from '../yaml/altered-keys.ts';
import { parseYaml, type YamlDocument } from '../yaml/parse.ts';
import { Fragment } from './helper-result.ts';
import type { Slots } from './placeholders.ts';
import type { Output } from './source-map.ts';
import { type Block, nameOf, type PartialCall, type Program } from './syntax.ts';

/** The partials that a place in a template can call. It serves the checks that read a template without rendering it. */
export interface PartialScope {
  /** Parses each partial by its name. */
  readonly byName: ReadonlyMap<string, () => Program>;
  /** The partials that led here. None is entered a second time, so that recursion ends. */
  readonly callers: readonly Program[];
  /** What `@partial-block` stands for. */
  readonly partialBlock?: CalledPartial;
  /** Whether a computed name led here. */
  readonly isGuess?: boolean;
}

interface CalledPartial {
  readonly program: Program;
  readonly scope: PartialScope;
}

/** Adds the partials that a program defines with `{{#*inline}}`. */
export function withInlinePartials(scope: PartialScope, { body }: Program): PartialScope {
  const definitions = body.filter((node): node is Block => node.type === 'DecoratorBlock');
  const inline = definitions.flatMap(({ params: [name], program }) =>
    name && program ? [[nameOf(name), () => program] as const] : [],
  );
  return inline.length === 0 ? scope : { ...scope, byName: new Map([...scope.byName, ...inline]) };
}

/** The partials that a call may render. A computed name may stand for any of them. */
export function partialsCalledBy(call: PartialCall, outer: PartialScope): CalledPartial[] {
  const isComputed = call.name.type === 'SubExpression';
  if (!isComputed && nameOf(call.name) === '@partial-block') return outer.partialBlock ? [outer.partialBlock] : [];
  // Guessing again inside a guess would try every order of the partials.
  if (isComputed && outer.isGuess) return [];
  const scope = call.program ? withInlinePartials(outer, call.program) : outer;
  const ownBlock = call.program && { program: call.program, scope: outer };
  const programs = (isComputed ? [...scope.byName.keys()] : [nameOf(call.name)]).flatMap((name) => parsed(name, scope));
  if (programs.length === 0) return ownBlock ? [ownBlock] : [];
  const inner = { ...scope, partialBlock: ownBlock ?? scope.partialBlock, isGuess: isComputed || scope.isGuess };
  return programs
    .filter((program) => !scope.callers.includes(program))
    .map((program) => ({ program, scope: { ...inner, callers: [...scope.callers, program] } }));
}

/** A partial that is missing or broken is left out here. Rendering reports it, if it is ever reached. */
function parsed(name: string, { byName }: PartialScope): Program[] {
  try {
    const parse = byName.get(name);
    return parse ? [parse()] : [];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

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
