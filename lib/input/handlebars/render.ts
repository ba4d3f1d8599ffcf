import { dirname, isAbsolute, join } from 'node:path';
import Handlebars from 'handlebars';
import { inputErrorAt } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { type Fields, isFields } from '../../resource/object.ts';
import { type Cache, cached } from '../../util/cache.ts';
import { toJson } from '../../util/json.ts';
import { onCommandLine } from '../bindings/bindings.ts';
import { pathsReadBy } from '../bindings/reads.ts';
import type { BindingUse } from '../bindings/unused-bindings.ts';
import { partialFolders, partialsIn } from '../files.ts';
import type { Budget } from '../limits.ts';
import { readBytes, readText, refuseBlank, refuseReservedCharacters } from '../text.ts';
import type { YamlSource } from '../yaml/parse.ts';
import { filesMatching, textPartialsIn } from './folders.ts';
import { instrument } from './instrument.ts';
import { withLocals } from './locals.ts';
import { blocksWithObjects } from './object-blocks.ts';
import type { PartialScope } from './partials.ts';
import { Placeholders } from './placeholders.ts';
import { helpersFor, KNOWN_HELPERS, type RenderState, type RuntimeFunction, type TagInfo } from './runtime.ts';
import { RenderedText } from './source-map.ts';
import { type Block, type ParsedTemplate, parseTemplate } from './syntax.ts';

export type Renderer = (path: string, text: string) => YamlSource;
type Compiled = Handlebars.TemplateDelegate<unknown>;
type PartialOptions = Handlebars.RuntimeOptions & { readonly hash?: Fields };

interface RendererOptions {
  readonly bindings: Fields;
  readonly builtInNames: RenderState['builtInNames'];
  readonly bindingUse: BindingUse;
  readonly partialsDir?: string;
  readonly warn: Warn;
  readonly budget: Budget;
  readonly cache?: Cache;
}

/** A template's code, and what its runtime calls need to know about their tags. */
interface CompiledTemplate {
  readonly render: Compiled;
  readonly infos: ReadonlyMap<string, TagInfo[RuntimeFunction]>;
}

const COMPILE_OPTIONS = {
  noEscape: true,
  // Parsing has trimmed the lines of standalone tags already.
  ignoreStandalone: true,
  knownHelpers: KNOWN_HELPERS,
  knownHelpersOnly: true,
};
/** These are Handlebars' defaults. Setting them explicitly stops it from logging each denied access to the console. */
const NO_PROTOTYPES = { allowProtoPropertiesByDefault: false, allowProtoMethodsByDefault: false };
const MAX_SHARED_PROGRAMS = 100;

/** Returns a function that renders a template. Partials and files are cached across its calls. */
export function createRenderer({
  bindings,
  builtInNames,
  bindingUse,
  partialsDir,
  warn,
  budget,
  cache,
}: RendererOptions): Renderer {
  onCommandLine(() => refuseReservedCharacters(toJson(bindings), '--bindings'));
  const placeholders = new Placeholders(budget);
  const tagInfos = new Map<string, TagInfo[RuntimeFunction]>();
  const compile = cached(cache, 'compiler', cachingCompiler);
  const compiledTemplates = cached(cache, 'compiled templates', () => new WeakMap<ParsedTemplate, CompiledTemplate>());
  const compileTemplate = (template: ParsedTemplate, keyPrefix: string): Compiled => {
    const compiled = compiledTemplates.get(template) ?? compileWithInfos(template, keyPrefix, compile);
    compiledTemplates.set(template, compiled);
    for (const [key, info] of compiled.infos) tagInfos.set(key, info);
    return compiled.render;
  };
  const parsedPartial = memoized((path) =>
    cached(cache, `partial ${path}`, () => withLocals(parseTemplate(path, refuseBlank(readText(path, budget), path)))),
  );
  const partialAt = memoized((path): Compiled => {
    let render: Compiled | undefined;
    let readsArguments: boolean | undefined;
    return (context, options) => {
      render ??= compileTemplate(parsedPartial(path), path);
      readsArguments ??= parsedPartial(path).text.includes('@arguments');
      return render(withBindings(context, bindings), readsArguments ? withArguments(options) : options);
    };
  });
  const listed = memoized((folder) => [...partialsIn(folder, budget)]);
  const listedTexts = memoized((folder) => textPartialsIn(folder, budget));
  const partialsFor = memoized((folder) => {
    const folders = partialFolders(folder, partialsDir).reverse();
    const yamlPartials = folders.flatMap(listed);
    // The last of a name wins, so NAME.hbs never hides NAME.yaml.hbs.
    const farthestFirst = [...folders.flatMap(listedTexts), ...yamlPartials];
    const partials = Object.fromEntries(farthestFirst.map(([name, path]) => [name, partialAt(path)]));
    const byName = new Map(farthestFirst.map(([name, path]) => [name, () => parsedPartial(path).program]));
    return { partials, scope: { byName, callers: [] } };
  });
  const fileAt = memoized((path) => readBytes(path, budget));
  return (path, text) => {
    const folder = dirname(path);
    const readFile = (name: string): Buffer => fileAt(isAbsolute(name) ? name : join(folder, name));
    const { partials, scope } = partialsFor(folder);
    const parse = (): ParsedTemplate => catchingStackOverflow(path, () => withLocals(parseTemplate(path, text)));
    const template = cached(cache, `template ${path}\n${text}`, parse);
    const holdsObjects = objectBlockChecker(template, scope, budget);
    const runPartial: RenderState['runPartial'] = (name, context, args, data) => {
      if (!Object.hasOwn(partials, name)) return false;
      // Handlebars gives a partial its arguments in reverse order.
      const hash = Object.fromEntries(Object.entries(args).reverse());
      partials[name]?.(context, { ...options, data, hash } as PartialOptions);
      return true;
    };
    const state: RenderState = {
      bindings,
      builtInNames,
      placeholders,
      budget,
      warn,
      readFile,
      findFiles: memoized((pattern) => filesMatching(pattern, folder, budget)),
      runPartial,
      holdsObjects,
      output: new RenderedText(budget),
      partialDepth: 0,
      branches: [],
    };
    const options = { helpers: helpersFor(state, tagInfos), partials, ...NO_PROTOTYPES };
    catchingStackOverflow(path, () => {
      bindingUse.noteReads(path, () => pathsReadBy(template.program, scope));
      // Top-level templates render one at a time, so they can reuse the same keys, and therefore the same compiled
      // code.
      compileTemplate(template, '')(bindings, options);
    });
    return placeholders.toSource(state.output, `${path}:1`);
  };
}

function compileWithInfos(
  template: ParsedTemplate,
  keyPrefix: string,
  compile: (program: hbs.AST.Program) => Compiled,
): CompiledTemplate {
  const infos = new Map<string, TagInfo[RuntimeFunction]>();
  const storeInfo = (info: TagInfo[RuntimeFunction]): string => {
    const key = `${keyPrefix}:${infos.size}`;
    infos.set(key, info);
    return key;
  };
  return { render: compile(instrument(template, storeInfo)), infos };
}

/** Returns a function that checks whether a block holds whole objects. The analysis is rarely needed, so it is lazy. */
function objectBlockChecker(template: ParsedTemplate, scope: PartialScope, budget: Budget): (block: Block) => boolean {
  let blocks: Set<Block> | undefined;
  return (block) => (blocks ??= blocksWithObjects(template, scope, budget)).has(block);
}

/** Returns a compiler that reuses the code of templates with the same structure. Compiling is the slowest step. */
function cachingCompiler(): (program: hbs.AST.Program) => Compiled {
  const shared = new Map<string, Compiled>();
  return (program) => {
    const shape = JSON.stringify(program, (key, value: unknown) => (key === 'loc' ? undefined : value));
    const render = shared.get(shape) ?? Handlebars.compile(program, COMPILE_OPTIONS);
    if (shared.size >= MAX_SHARED_PROGRAMS) shared.clear();
    shared.set(shape, render);
    return render;
  };
}

/**
 * Turns a stack overflow into an InputError. Nested blocks and partials, or a long path, can cause one without
 * exceeding any single limit.
 */
function catchingStackOverflow<Result>(path: string, render: () => Result): Result {
  try {
    return render();
  } catch (error) {
    if (!(error instanceof RangeError && error.message.includes('call stack'))) throw error;
    throw inputErrorAt(path, `its blocks, partials or paths nest too deep to render.`);
  }
}

/** Returns a partial's context with the bindings as a fallback, so that it sees them even when called inside a loop. */
function withBindings(context: unknown, bindings: Fields): unknown {
  if (!isFields(context)) return context;
  const own = { ...context };
  const holderOf = (name: string): Fields => (Object.hasOwn(own, name) ? own : bindings);
  // The bindings are not enumerable, or `{{#each this}}` and `{{toYaml this}}` would print any passwords among them.
  return new Proxy(own, {
    get: (_, name: string) => holderOf(name)[name],
    getOwnPropertyDescriptor: (_, name: string) => Object.getOwnPropertyDescriptor(holderOf(name), name),
  });
}

/** Adds `@arguments`, the map of a partial's own `key=value` arguments in the order in which they were written. */
function withArguments(options: PartialOptions = {}): PartialOptions {
  const args = Object.fromEntries(Object.entries(options.hash ?? {}).reverse());
  return { ...options, data: { ...(options.data as Fields), arguments: args } };
}

function memoized<Result>(compute: (key: string) => Result): (key: string) => Result {
  const results = new Map<string, Result>();
  return (key) => {
    const result = results.get(key) ?? compute(key);
    results.set(key, result);
    return result;
  };
}
