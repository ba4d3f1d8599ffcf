import { dirname } from 'node:path';
import Handlebars from 'handlebars';
import { InputError } from '../errors.ts';
import { toJson } from '../resource/json.ts';
import { isFields, valueAt, type Fields } from '../resource/object.ts';
import { Fragment } from './fragment.ts';
import { HELPERS } from './helpers.ts';
import { HOOKS, instrument, type Hook } from './instrument.ts';
import { findPartials } from './partials.ts';
import { at, Slots, withoutLineMarkers } from './slots.ts';
import { readText, withoutReserved } from './text.ts';
import { parseYaml, type Warn, type YamlSource } from './yaml.ts';

type Block = Handlebars.HelperOptions;
type Compiled = Handlebars.TemplateDelegate<unknown>;
type Hooks = Record<Hook | 'raw', (this: unknown, ...args: never[]) => unknown>;

const MAX_PARTIAL_DEPTH = 32;
const COMPILE_OPTIONS = {
  noEscape: true,
  // Parsing has trimmed the lines of standalone tags already.
  ignoreStandalone: true,
  knownHelpers: Object.fromEntries(HOOKS.map((name) => [name, true])),
};

/** Makes a function that renders the template at a path. Partials are found and compiled once for all its calls. */
export function renderer(values: Fields, partialsDir: string | undefined, warn: Warn): (path: string) => YamlSource {
  withoutReserved(toJson(values), '--bindings');
  const compiled = memoized(compile);
  const partialsFor = memoized((folder) => {
    const paths = [...findPartials(folder, partialsDir)];
    return Object.fromEntries(paths.map(([name, path]) => [name, asPartial(() => compiled(path), values)]));
  });
  return (path) => {
    const slots = new Slots();
    const folder = dirname(path);
    const helpers = { ...valueHooks(slots, folder), ...blockHooks(slots, warn) };
    return slots.toSource(compiled(path)(values, { helpers, partials: partialsFor(folder) }));
  };
}

function memoized<Result>(compute: (key: string) => Result): (key: string) => Result {
  const results = new Map<string, Result>();
  return (key) => {
    const result = results.get(key) ?? compute(key);
    results.set(key, result);
    return result;
  };
}

function compile(path: string): Compiled {
  return Handlebars.compile(instrument(path, withoutReserved(readText(path), path)), COMPILE_OPTIONS);
}

/** A partial sees the bindings under its own context, even when it is called from inside a loop. */
function asPartial(template: () => Compiled, values: Fields): Compiled {
  // They are not enumerable, or `{{#each this}}` and `{{toYaml this}}` would print every password among them.
  const hidden = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }]));
  const withBindings = (context: Fields): Fields =>
    Object.defineProperties({}, { ...hidden, ...Object.getOwnPropertyDescriptors({ ...context }) });
  return (context, options) => template()(isFields(context) ? withBindings(context) : context, options);
}

/** Whether `name` is a binding that the context of a block hides. */
function isHidden(name: string, context: unknown, { data }: Block): boolean {
  const path = name.split('.');
  const isOwn = valueAt(context, ...path.slice(0, 1)) !== undefined;
  return !isOwn && valueAt((data as { root: Fields }).root, ...path) !== undefined;
}

function notDefined(place: string, name: string, isHiddenBinding: boolean): InputError {
  const advice = isHiddenBinding ? `Inside a block, write @root.${name}` : 'Set it with --bindings, or use default';
  return new InputError(`${place}: ${name} is not defined. ${advice}.`);
}

function valueHooks(slots: Slots, folder: string): Omit<Hooks, '$partial' | '$inline' | 'raw'> {
  return {
    $present(place: string, value: unknown, name: string, block: Block) {
      if (value !== undefined) return value;
      throw notDefined(place, name, isHidden(name, this, block));
    },
    // `{{#if enabled}}` inside a loop would be false whatever the binding is, and what it guards would be pruned.
    $optional(place: string, value: unknown, name: string, block: Block) {
      if (value !== undefined || !isHidden(name, this, block)) return value;
      throw new InputError(`${place}: inside a block, write @root.${name} for the binding, or this.${name}.`);
    },
    $output(place: string, value: unknown, name: string, block: Block) {
      if (value === undefined) throw notDefined(place, name, isHidden(name, this, block));
      if (value !== null) return slots.add(value, place);
      const flag = name.endsWith('current_sha') ? '--current-sha' : '--bindings';
      throw new InputError(`${place}: ${name} has no value. Set it with ${flag}, or use default.`);
    },
    $collection(place: string, value: unknown) {
      if (Array.isArray(value) || isFields(value)) return value;
      throw new InputError(`${place}: {{#each}} needs a list or a map.`);
    },
    // Handlebars adds its options as a last argument.
    $call: (place: string, name: string, ...args: unknown[]) =>
      at(place, () => HELPERS.get(name)?.call(args.slice(0, -1), folder)),
  };
}

function blockHooks(slots: Slots, warn: Warn): Pick<Hooks, '$partial' | '$inline' | 'raw'> {
  let depth = 0;
  const renderPartial = (context: unknown, place: string, block: Block): string => {
    try {
      if (++depth <= MAX_PARTIAL_DEPTH) return block.fn(context);
      throw new InputError(`${place}: partials nest more than ${MAX_PARTIAL_DEPTH} deep. Does one include itself?`);
    } catch (error) {
      if (!(error instanceof Handlebars.Exception)) throw error;
      throw new InputError(`${place}: ${error.message}. Partials are NAME.yaml.hbs in partials/ or --partials-dir.`);
    } finally {
      depth--;
    }
  };
  return {
    $partial(place: string, block: Block) {
      const rendered = renderPartial(this, place, block);
      // Without a final newline, a partial would join the caller's next line.
      return /(^|\n) *$/.test(withoutLineMarkers(rendered)) ? rendered : `${rendered}\n`;
    },
    $inline(place: string, block: Block) {
      const rendered = renderPartial(this, place, block);
      const value = (): unknown => {
        const [first, second] = parseYaml(slots.toSource(rendered), warn);
        if (second) throw new InputError('a partial of several documents must stand on a line of its own.');
        return first?.value ?? null;
      };
      return slots.add(new Fragment(value, () => slots.fill(withoutLineMarkers(rendered).trim())), place);
    },
    raw(block: Block) {
      return block.fn(this);
    },
  };
}
