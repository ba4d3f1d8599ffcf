import { InputError } from '../errors.ts';
import type { Warn } from '../events.ts';
import { cached } from '../util/cache.ts';
import { mapYielding } from '../util/concurrency.ts';
import { groupBy } from '../util/group-by.ts';
import type { OpenedBindings } from './bindings/bindings.ts';
import { findInputFiles, type InputFile, isInCrdsFolder, isProjectFile, STDIN } from './files.ts';
import { Budget, LimitError } from './limits.ts';
import { type LoadedManifest, manifestsIn, manifestsOfObject } from './manifests.ts';
import { GENERATED_SUFFIX_LENGTH } from './normalize.ts';
import { isStdin, readInputText, yamlSourceOf } from './reader.ts';
import { readEjson } from './secrets/ejson.ts';
import type { Chart, ChartTarget } from './sources/chart.ts';
import type { ProgramLimits } from './sources/program.ts';
import { openedBindingsOf, setUpTemplating, type TemplateOptions } from './templating.ts';
import { readText, refuseBlank } from './text.ts';
import { fileSource, type YamlSource } from './yaml/parse.ts';

export interface InputOptions extends TemplateOptions {
  /** Paths of files, folders, charts and kustomizations. `-` means stdin. */
  readonly filenames: readonly string[];
  /** Whether the subfolders of a folder are read too, as they are by default. */
  readonly recursive?: boolean;
  /** Objects to deploy besides those of the files. They are not rendered. */
  readonly objects?: readonly object[];
}

/** The input, as far as it can be loaded without knowing what the cluster holds. */
export interface Input {
  readonly manifests: readonly LoadedManifest[];
  readonly charts: readonly Chart[];
  /** The names that an earlier run has generated, to be used again. */
  readonly generatedNames: readonly string[];
}

/** Reads, renders and validates all but the charts. Throws one InputError that lists the problems found. */
export async function loadInput(options: InputOptions, warn: Warn): Promise<Input> {
  if (options.currentSha?.trim() === '')
    throw new InputError('--current-sha is empty. Give it a value, or leave it out.');
  if (stdinReadersOf(options) > 1) throw new InputError('stdin can be read only once, by -f - or by --bindings @-.');
  return load(new Budget(), options, warn).catch(asInputError);
}

/** Returns all the manifests of an input, given those of its charts. */
export function completeInput(input: Input, ofCharts: readonly LoadedManifest[]): LoadedManifest[] {
  const manifests = [...input.manifests, ...ofCharts];
  if (manifests.length === 0) throw new InputError('The input holds no objects.');
  return withGeneratedNames(manifests, input.generatedNames);
}

/** Renders a chart, and validates its objects. */
export async function loadChart(
  chart: Chart,
  target: ChartTarget,
  limits: ProgramLimits,
  warn: Warn,
): Promise<LoadedManifest[]> {
  const { renderChart } = await import('./sources/chart.ts');
  const yaml = await renderChart(chart, target, limits);
  const manifests = await manifestsIn({ path: chart.path, format: 'chart' }, yaml, warn, new Budget()).catch(
    asInputError,
  );
  const origin = { releaseName: chart.releaseName, isUpgrade: target.isUpgrade };
  return withoutRepeatedCrds(manifests).map((manifest) => ({ ...manifest, chart: origin }));
}

/** Loads the whole input without a cluster. Its charts are rendered as for a first install. */
export async function loadOffline(options: InputOptions, warn: Warn): Promise<LoadedManifest[]> {
  const input = await loadInput(options, warn);
  const target = { namespace: options.namespace ?? 'default', isUpgrade: false };
  const ofCharts = await mapYielding(input.charts, (chart) => loadChart(chart, target, options, warn));
  return completeInput(input, ofCharts.flat());
}

/** Counts the arguments that read stdin. */
export function stdinReadersOf({ filenames, bindings = [] }: Pick<InputOptions, 'filenames' | 'bindings'>): number {
  const files = bindings.filter((word) => typeof word === 'string' && word.startsWith('@') && isStdin(word.slice(1)));
  return files.length + Number(filenames.includes(STDIN));
}

/** Reuses earlier names, as long as each belongs to the `generateName` at its position. */
function withGeneratedNames(manifests: LoadedManifest[], names: readonly string[]): LoadedManifest[] {
  const remaining = [...names];
  return manifests.map((manifest) => {
    const { generatedName } = manifest;
    const earlier = generatedName === undefined ? undefined : remaining.shift();
    const prefixOf = (name = ''): string => name.slice(0, -GENERATED_SUFFIX_LENGTH);
    return earlier && prefixOf(earlier) === prefixOf(generatedName)
      ? { ...manifest, generatedName: earlier }
      : manifest;
  });
}

function asInputError(error: unknown): never {
  throw error instanceof LimitError ? new InputError(error.problems) : error;
}

async function load(budget: Budget, options: InputOptions, warn: Warn): Promise<Input> {
  const found = groupBy(
    findInputFiles(options.filenames, budget, options.recursive),
    ({ format }) => format === 'chart',
  );
  const [files = [], chartFiles = []] = [found.get(false), found.get(true)];
  const bindings = await openedBindingsOf(options, budget);
  const hasTemplates = files.some(({ format }) => format === 'template');
  const needsTemplating = hasTemplates || (bindings.length > 0 && chartFiles.length === 0);
  const { render, bindingUse } = needsTemplating
    ? await setUpTemplating(hasTemplates, bindings, options, warn, budget)
    : {};

  // Read every file before parsing any, so that an oversized input fails quickly.
  const contents = await mapYielding(files, async (file) => ({ file, yaml: await readFile(file, options, budget) }));
  const perFile = await mapYielding(contents, ({ file, yaml }) => {
    const { path, format } = file;
    if (isProjectFile(path, yaml.text)) return [];
    if (format === 'ejson') return readEjson(path, yaml.text, warn, budget);
    return manifestsIn(file, format === 'template' && render ? render(path, yaml.text) : yaml, warn, budget);
  });
  const perObject = await mapYielding((options.objects ?? []).entries(), ([index, object]) =>
    manifestsOfObject(object, `objects[${index}]`, warn, budget),
  );
  const manifests = [...perFile.flat(), ...perObject.flat()];
  // Only Helm knows which values a chart reads.
  if (chartFiles.length === 0) bindingUse?.warnOfUnread(manifests, options.warnOfUnread ?? warn);
  const charts = await mapYielding(chartFiles, ({ path }) => chartAt(path, bindings, options, warn));
  return { manifests, charts, generatedNames: options.random?.generatedNames ?? [] };
}

async function readFile({ path, format }: InputFile, options: InputOptions, budget: Budget): Promise<YamlSource> {
  if (format === 'kustomization') {
    const { buildKustomization } = await import('./sources/kustomization.ts');
    return cached(options.cache, `kustomization ${path}`, () => buildKustomization(path, options));
  }
  if (format === 'stdin') return yamlSourceOf(path, await readInputText(STDIN, path, options, budget));
  // sops would reformat a template, so only plain YAML and JSON are decrypted.
  const yaml =
    format === 'plain'
      ? yamlSourceOf(path, await readInputText(path, path, options, budget))
      : fileSource(path, readText(path, budget));
  refuseBlank(yaml.text, path);
  return yaml;
}

async function chartAt(path: string, bindings: OpenedBindings, options: InputOptions, warn: Warn): Promise<Chart> {
  const [{ nameOfChart }, { readChartValues }] = await Promise.all([
    import('./sources/chart.ts'),
    import('./bindings/bindings.ts'),
  ]);
  return {
    path,
    releaseName: options.release ?? (await cached(options.cache, `chart ${path}`, () => nameOfChart(path, options))),
    ...readChartValues(bindings, warn),
  };
}

/** Several subcharts may bring the same CRD in their `crds/` folders. Helm installs the first. */
function withoutRepeatedCrds(manifests: readonly LoadedManifest[]): LoadedManifest[] {
  const crds = groupBy(
    manifests.filter(({ source, body }) => body.kind === 'CustomResourceDefinition' && isInCrdsFolder(source)),
    ({ body }) => body.metadata.name,
  );
  const repeated = new Set([...crds.values()].flatMap((same) => same.slice(1)));
  return manifests.filter((manifest) => !repeated.has(manifest));
}
