import { InputError } from '../errors.ts';
import { Fragment } from './fragment.ts';
import { Output } from './output.ts';
import { entering, type Environment, type Render, type Scope } from './scope.ts';
import { parseYaml } from './yaml.ts';

interface PartialCall {
  readonly name: string;
  readonly context: unknown;
  /** The inside of `{{#> NAME}}`: the partial's `@partial-block`, or its stand-in if there is no such partial. */
  readonly block?: Render;
  readonly place: string;
}

const MAX_PARTIAL_DEPTH = 32;

export function renderPartial({ name, context, block, place }: PartialCall, caller: Scope): Output {
  const { environment, partialDepth } = caller;
  if (partialDepth >= MAX_PARTIAL_DEPTH) {
    throw new InputError(`${place}: partials nest more than ${MAX_PARTIAL_DEPTH} deep. Does one include itself?`);
  }
  const render = caller.partials.get(name) ?? environment.findPartial(name) ?? block;
  if (render === undefined) {
    const advice = 'Partials are NAME.yaml.hbs in partials/ or --partials-dir';
    throw new InputError(`${place}: The partial ${name} could not be found. ${advice}.`);
  }
  const scope = {
    ...(block ? withPartials(caller, [['@partial-block', block]]) : caller),
    context: { value: context },
    parameters: {},
    partialDepth: partialDepth + 1,
  };
  const output = new Output(environment.budget);
  render(scope, output);
  return output;
}

export function withPartials(scope: Scope, partials: readonly (readonly [string, Render])[]): Scope {
  return { ...scope, partials: new Map([...scope.partials, ...partials]) };
}

/** A partial that is written inside a template also sees `../` and the block parameters of where it stands. */
export function definedIn({ context, parameters }: Scope, render: Render, partials?: Scope['partials']): Render {
  return (scope, output) => {
    const own = { context: entering(context, scope.context.value), parameters, partials: partials ?? scope.partials };
    render({ ...scope, ...own }, output);
  };
}

/** The slot for a partial that shares its line with something else. */
export function asValueOfLine(rendered: Output, place: string, { slots, warn, budget }: Environment): string {
  const value = (): unknown => {
    const [first, second] = parseYaml(slots.toSource(rendered, place), warn, budget);
    if (second) throw new InputError('a partial of several documents must stand on a line of its own.');
    return first?.value ?? null;
  };
  return slots.add(new Fragment(value, () => slots.fill(rendered.text.trim())), place);
}
