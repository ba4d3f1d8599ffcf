import { dirname, isAbsolute, join } from 'node:path';
import Handlebars from 'handlebars';
import { inputErrorAt } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { type Fields, isFields } from '../../resource/object.ts';
import { toJson } from '../../util/json.ts';
import { pathsReadBy } from '../bindings/reads.ts';
import type { BindingUse } from '../bindings/unused-bindings.ts';
import { partialFolders, partialsIn } from '../files.ts';
import type { Budget } from '../limits.ts';
import { readBytes, readText, refuseBlank, withoutReserved } from '../text.ts';
import type { YamlSource } from '../yaml/parse.ts';
import { blocksWithObjects } from './guarded-objects.ts';
import { instrument } from './instrument.ts';
import { outlineOf } from './outline.ts';
import type { PartialScope } from './partials.ts';
import { Slots } from './placeholders.ts';
import { helpersFor, type Hook, KNOWN_HELPERS, type Notes } from './runtime.ts';
import { Output } from './source-map.ts';
import { type Block, type ParsedTemplate, parseTemplate } from './syntax.ts';

export type Renderer = (path: string, text: string) => YamlSource;
type Compiled = Handlebars.TemplateDelegate<unknown>;

interface RendererOptions {
  readonly bindings: Fields;
  readonly bindingUse: BindingUse;
  readonly partialsDir?: string;
  readonly warn: Warn;
  readonly budget: Budget;
}

const COMPILE_OPTIONS = {
  noEscape: true,
  // Parsing has trimmed the lines of standalone tags already.
  ignoreStandalone: true,
  knownHelpers: KNOWN_HELPERS,
  knownHelpersOnly: true,
};
/** Left unset, they deny the same, but also write to the console. */
const NO_PROTOTYPES = { allowProtoPropertiesByDefault: false, allowProtoMethodsByDefault: false };
const MAX_SHARED_PROGRAMS = 100;

/** Makes a function that renders a template. Partials and files are found and read once for all its calls. */
export function renderer({ bindings, bindingUse, partialsDir, warn, budget }: RendererOptions): Renderer {
  withoutReserved(toJson(bindings), '--bindings');
  const slots = new Slots(budget);
  const notes = new Map<string, Notes[Hook]>();
  const compile = sharingCompiler();
  const compiled = (template: ParsedTemplate, keyPrefix: string): Compiled => {
    let count = 0;
    const keep = (note: Notes[Hook]): string => {
      const key = `${keyPrefix}:${count++}`;
      notes.set(key, note);
      return key;
    };
    return compile(instrument(template, keep));
  };
  const parsedPartial = memoized((path) => parseTemplate(path, refuseBlank(readText(path, budget), path)));
  const partialAt = memoized((path): Compiled => {
    let render: Compiled | undefined;
    return (context, options) =>
      (render ??= compiled(parsedPartial(path), path))(withBindings(context, bindings), options);
  });
  const listed = memoized((folder) => [...partialsIn(folder, budget)]);
  const partialsFor = memoized((folder) => {
    const farthestFirst = partialFolders(folder, partialsDir).map(listed).reverse().flat();
    const partials = Object.fromEntries(farthestFirst.map(([name, path]) => [name, partialAt(path)]));
    const byName = new Map(farthestFirst.map(([name, path]) => [name, () => parsedPartial(path).program]));
    return { partials, scope: { byName, callers: [] } };
  });
  const fileAt = memoized((path) => readBytes(path, budget));
  return (path, text) => {
    const folder = dirname(path);
    const readFile = (name: string): Buffer => fileAt(isAbsolute(name) ? name : join(folder, name));
    const { partials, scope } = partialsFor(folder);
    const template = withinStack(path, () => parseTemplate(path, text));
    const holdsObjects = objectFinder(template, scope, budget);
    const run = { bindings, slots, budget, warn, readFile, holdsObjects, output: new Output(budget), partialDepth: 0 };
    withinStack(path, () => {
      bindingUse.noteReads(path, () => pathsReadBy(template.program, scope));
      // Top templates render one at a time, so they can all use the same keys, and with them the same code.
      compiled(template, '')(bindings, { helpers: helpersFor(run, notes), partials, ...NO_PROTOTYPES });
    });
    return slots.toSource(run.output, `${path}:1`);
  };
}

/** Makes the test of whether a block holds whole objects. Few templates ask, so the work waits for the first call. */
function objectFinder(
  { path, program }: ParsedTemplate,
  scope: PartialScope,
  budget: Budget,
): (block: Block) => boolean {
  let blocks: Set<Block> | undefined;
  return (block) => (blocks ??= blocksWithObjects(outlineOf(program, scope, budget, path))).has(block);
}

/** Compiling costs more than all the rest, and templates that differ only in their notes need it just once. */
function sharingCompiler(): (program: hbs.AST.Program) => Compiled {
  const shared = new Map<string, Compiled>();
  return (program) => {
    const shape = JSON.stringify(program, (key, value: unknown) => (key === 'loc' ? undefined : value));
    const render = shared.get(shape) ?? Handlebars.compile(program, COMPILE_OPTIONS);
    if (shared.size >= MAX_SHARED_PROGRAMS) shared.clear();
    shared.set(shape, render);
    return render;
  };
}

/** Blocks within partials, or the parts of one path, can fill the stack while each limit holds. */
function withinStack<Result>(path: string, render: () => Result): Result {
  try {
    return render();
  } catch (error) {
    if (!(error instanceof RangeError && error.message.includes('call stack'))) throw error;
    throw inputErrorAt(path, `its blocks, partials or paths nest too deep to render.`);
  }
}

/** A partial sees the bindings under its own context, even when it is called from inside a loop. */
function withBindings(context: unknown, bindings: Fields): unknown {
  if (!isFields(context)) return context;
  const own = { ...context };
  const holderOf = (name: string): Fields => (Object.hasOwn(own, name) ? own : bindings);
  // They are not among its keys, or `{{#each this}}` and `{{toYaml this}}` would print every password among them.
  return new Proxy(own, {
    get: (_, name: string) => holderOf(name)[name],
    getOwnPropertyDescriptor: (_, name: string) => Object.getOwnPropertyDescriptor(holderOf(name), name),
  });
}

function memoized<Result>(compute: (key: string) => Result): (key: string) => Result {
  const results = new Map<string, Result>();
  return (key) => {
    const result = results.get(key) ?? compute(key);
    results.set(key, result);
    return result;
  };
}
