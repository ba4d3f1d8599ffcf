import { randomBytes } from 'node:crypto';
import type { BindingUse } from './bindings/unused-bindings.ts';
import type { Warn } from '../events.ts';
import type { Fields } from '../resource/object.ts';
import type { Bindings, OpenedBindings } from './bindings/bindings.ts';
import type { Renderer } from './handlebars/render.ts';
import { Budget } from './limits.ts';
import type { ReadOptions } from './reader.ts';
import { parseYaml } from './yaml/parse.ts';

/** The options that decide what templates see. */
export interface TemplateOptions extends ReadOptions {
  /** What to use in place of new random values. */
  readonly random?: Partial<RandomInputs>;
  /** Merged from left to right. */
  readonly bindings?: readonly Bindings[];
  readonly currentSha?: string;
  /** Searched for partials before the `partials/` folders beside and above a template. */
  readonly partialsDir?: string;
  readonly namespace?: string;
  /** The name that the user gave to the release. */
  readonly release?: string;
  /** More values that templates have built in. */
  readonly builtIn?: Fields;
  /** Gets the warnings about bindings that no template has read. Another release of the run may read them. */
  readonly warnOfUnread?: Warn;
}

/** Reads the files among the bindings. Their module is imported on demand, so that plain manifests load faster. */
export async function openedBindingsOf(options: TemplateOptions, budget: Budget): Promise<OpenedBindings> {
  if (!options.bindings?.length) return [];
  return (await import('./bindings/bindings.ts')).openBindings(options.bindings, options, budget);
}

/** Renders one line of text that is part of another file. `line` is where it is in that file. */
export async function renderLine(
  template: string,
  { path, line }: { path: string; line: number },
  options: TemplateOptions,
  warn: Warn,
): Promise<string> {
  const budget = new Budget();
  const { withoutUnneededSopsFiles } = await import('./bindings/bindings.ts');
  const names = namesReadBy(template);
  const bindings = names ? withoutUnneededSopsFiles(options.bindings ?? [], names, budget) : options.bindings;
  const { render, bindingUse } = await setUpTemplating(
    true,
    await openedBindingsOf({ ...options, bindings }, budget),
    options,
    warn,
    budget,
  );
  const source = render?.(path, `${'\n'.repeat(Math.max(line - 2, 0))}|-\n  ${template.replaceAll('\n', ' ')}`);
  const value = source && parseYaml(source, warn, budget)[0]?.value;
  bindingUse?.warnOfUnread([], options.warnOfUnread ?? warn);
  return typeof value === 'string' ? value : '';
}

/** Returns the bindings that a template reads, if it has nothing but plain references such as `{{pr.number}}`. */
function namesReadBy(template: string): string[] | undefined {
  const reference = /\{\{\s*(?!this\b)([\w-]+)(?:\.[\w-]+)*\s*\}\}/g;
  if (template.replaceAll(reference, '').includes('{{')) return undefined;
  return [...template.matchAll(reference)].map(([, name = '']) => name);
}

/** The parts of a render that differ from run to run. */
export interface RandomInputs {
  readonly deploymentId: string;
  /** The names of the objects that have only a `generateName`, in the order of the input. */
  readonly generatedNames: readonly string[];
}

/** Returns the value of `deployment_id` for a new run. */
export function newDeploymentId(sha: string | undefined): string {
  const random = randomBytes(8).toString('hex');
  return process.env.TASK_ID || (sha === undefined ? random : `${sha.slice(0, 8)}-${random.slice(0, 8)}`);
}

/** Sets up the bindings, and Handlebars if there are templates. */
export async function setUpTemplating(
  hasTemplates: boolean,
  bindings: OpenedBindings,
  options: TemplateOptions,
  warn: Warn,
  budget: Budget,
): Promise<{ render?: Renderer; bindingUse?: BindingUse }> {
  const { readBindings, mergeLayers } = await import('./bindings/bindings.ts');
  const layers = readBindings(bindings, warn);
  const values = mergeLayers(layers, builtInValues(options));
  const { BindingUse } = await import('./bindings/unused-bindings.ts');
  const bindingUse = new BindingUse(layers, values);
  if (!hasTemplates) return { bindingUse };
  const builtInNames = new Set(
    ['namespace', 'release', 'environment', 'cluster'].filter(
      (name) => !layers.some((layer) => Object.hasOwn(layer.values, name)),
    ),
  );
  const { createRenderer } = await import('./handlebars/render.ts');
  return {
    bindingUse,
    render: createRenderer({
      bindings: values,
      builtInNames,
      bindingUse,
      partialsDir: options.partialsDir,
      cache: options.cache,
      warn,
      budget,
    }),
  };
}

function builtInValues({ currentSha, random, namespace, release = 'default', builtIn }: TemplateOptions): Fields {
  return {
    current_sha: currentSha ?? null,
    deployment_id: random?.deploymentId ?? newDeploymentId(currentSha),
    ...(namespace !== undefined && { namespace }),
    release,
    ...builtIn,
  };
}
