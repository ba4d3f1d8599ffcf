import { InputError } from '../../errors.ts';
import { nameOf, type Block, type PartialCall, type Program } from './syntax.ts';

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
