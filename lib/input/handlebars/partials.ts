import { InputError } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import type { Budget } from '../limits.ts';
import { refuseAlteredKeys } from '../yaml/altered-keys.ts';
import { parseYaml, type YamlDocument } from '../yaml/parse.ts';
import { HelperResult, toOrderedJson } from './helper-result.ts';
import type { Placeholders } from './placeholders.ts';
import type { RenderedText } from './source-map.ts';
import { type Block, writtenName, type PartialCall, type Program } from './syntax.ts';

/** The partials that can be called at one point in a template. Used to analyse a template without rendering it. */
export interface PartialScope {
  /** For each partial's name, a function that parses it. */
  readonly byName: ReadonlyMap<string, () => Program>;
  /** The chain of partials that are being visited. None is entered twice, so that recursion ends. */
  readonly callers: readonly Program[];
  /** The block that `@partial-block` refers to. */
  readonly partialBlock?: CalledPartial;
  /** Whether this partial was reached through a computed name, and so may not really be called. */
  readonly isViaComputedName?: boolean;
}

interface CalledPartial {
  readonly program: Program;
  readonly scope: PartialScope;
}

/** Adds the partials that a program defines with `{{#*inline}}`. */
export function withInlinePartials(scope: PartialScope, { body }: Program): PartialScope {
  const definitions = body.filter((node): node is Block => node.type === 'DecoratorBlock');
  const inline = definitions.flatMap(({ params: [name], program }) =>
    name && program ? [[writtenName(name), () => program] as const] : [],
  );
  return inline.length === 0 ? scope : { ...scope, byName: new Map([...scope.byName, ...inline]) };
}

/** Returns the partials that a call may render. With a computed name, that is all of them. */
export function partialsCalledBy(
  call: Pick<PartialCall, 'program'> & { readonly name: hbs.AST.Expression },
  outer: PartialScope,
): CalledPartial[] {
  const isComputed = call.name.type === 'SubExpression';
  if (!isComputed && writtenName(call.name) === '@partial-block') return outer.partialBlock ? [outer.partialBlock] : [];
  // Following a computed name inside another would visit every permutation of the partials.
  if (isComputed && outer.isViaComputedName) return [];
  const scope = call.program ? withInlinePartials(outer, call.program) : outer;
  const ownBlock = call.program && { program: call.program, scope: outer };
  const programs = (isComputed ? [...scope.byName.keys()] : [writtenName(call.name)]).flatMap((name) =>
    tryParse(name, scope),
  );
  if (programs.length === 0) return ownBlock ? [ownBlock] : [];
  const inner = {
    ...scope,
    partialBlock: ownBlock ?? scope.partialBlock,
    isViaComputedName: isComputed || scope.isViaComputedName,
  };
  return programs
    .filter((program) => !scope.callers.includes(program))
    .map((program) => ({ program, scope: { ...inner, callers: [...scope.callers, program] } }));
}

/**
 * Parses a partial. Returns an empty list if it is missing or invalid; rendering reports that if it reaches the call.
 */
function tryParse(name: string, { byName }: PartialScope): Program[] {
  try {
    const parse = byName.get(name);
    return parse ? [parse()] : [];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** Converts a partial that shares its line with other text into one YAML value, which is JSON when inside a string. */
export function partialAsValue(
  rendered: RenderedText,
  location: string,
  { placeholders, warn, budget }: { readonly placeholders: Placeholders; readonly warn: Warn; readonly budget: Budget },
): HelperResult {
  const parse = (): Pick<YamlDocument, 'value' | 'alteredKeys'> => {
    const [first, second] = parseYaml(placeholders.toSource(rendered, location), warn, budget);
    if (second) throw new InputError('a partial of several documents must stand on a line of its own.');
    return first ?? { value: null, alteredKeys: [] };
  };
  const asValue = (): unknown => {
    const { value, alteredKeys } = parse();
    placeholders.alteredKeys.push(...alteredKeys);
    return value;
  };
  const asText = (isValueExpected = false): string => {
    const { value, alteredKeys } = parse();
    refuseAlteredKeys(alteredKeys);
    const isCollection = typeof value === 'object' && value !== null;
    // A scalar that is joined to other text, as in `{{> name}}-web`, must not bring quotes with it.
    return isCollection || isValueExpected ? toOrderedJson(value) : placeholders.fill(rendered.text.trim());
  };
  return new HelperResult(asValue, asText);
}
