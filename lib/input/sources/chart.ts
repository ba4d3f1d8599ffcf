import { existsSync, statSync } from 'node:fs';
import { devNull } from 'node:os';
import { join, resolve } from 'node:path';
import { InputError, inputErrorAt } from '../../errors.ts';
import { type Fields, isFields, mergeDeep, valueAt } from '../../resource/object.ts';
import { asYamlSafeJson, toJson } from '../../util/json.ts';
import { asGoFloat } from '../../util/text.ts';
import { CHART_FILE, isOciReference } from '../files.ts';
import { hasSopsMetadata } from '../secrets/sops.ts';
import { readText } from '../text.ts';
import { fileSource, parseYaml, type YamlSource } from '../yaml/parse.ts';
import { missingProgramError, ProgramError, type ProgramLimits, runProgram } from './program.ts';

/** A chart of the input. It is rendered only once it is known what the cluster holds. */
export interface Chart {
  /** A folder, a `.tgz` file or an `oci://` reference, as the user gave it. */
  readonly path: string;
  /** `.Release.Name` */
  readonly releaseName: string;
  readonly values: Fields;
  /** The part of the values that came from `key=value` pairs, which Helm would get through `--set`. */
  readonly pairs: Fields;
}

/** What a chart is rendered for. */
export interface ChartTarget {
  readonly namespace: string;
  readonly isUpgrade: boolean;
  /** The API server for `lookup` and `.Capabilities`. Without one, the chart is rendered offline. */
  readonly server?: string;
}

const OCI_REFERENCE = /^(oci:\/\/[^/@]+\/(?:[^@:]*\/)?([^/@:]+))(?::([^/@:]+))?(@sha256:[\da-f]+)?$/;
const LOOPBACK_REGISTRY = /^oci:\/\/(localhost|127(\.\d+){3}|\[::1\])[:/]/;
/** Go prints a floating-point number of this size or more with an exponent. */
const SMALLEST_WITH_EXPONENT = 1e6;

/** Returns the name in a chart's Chart.yaml. */
export async function nameOfChart(path: string, limits: ProgramLimits): Promise<string> {
  // A registry stores a chart under its name.
  if (isOciReference(path)) return parseOciReference(path).name;
  const isFolder = statSync(path).isDirectory();
  const file = isFolder ? join(path, CHART_FILE) : path;
  const text = isFolder ? readText(file) : await runHelm(['show', 'chart', resolve(path)], { ...limits, path });
  const name = valueAt(parseYaml(fileSource(file, text), () => {})[0]?.value, 'name');
  if (typeof name !== 'string') throw inputErrorAt(file, 'the chart has no name.');
  return name;
}

/** Runs `helm template`, and returns its output with the chart's `crds/` and hooks. */
export async function renderChart(chart: Chart, target: ChartTarget, limits: ProgramLimits): Promise<YamlSource> {
  refuseEncryptedDefaults(chart.path);
  let text = await runTemplate(chart, target, limits);
  const pairs = withMisprintedIntegersAsText(chart.pairs, text);
  if (Object.keys(pairs).length > 0)
    text = await runTemplate({ ...chart, values: mergeDeep(chart.values, pairs) }, target, limits);
  // Helm reports a pull from a registry before the first document.
  const start = text.search(/^---$/m);
  return sourceOf(chart.path, start < 0 ? '' : text.slice(start));
}

/** Helm reads a chart's own values.yaml itself, and a template could encode or hash the ciphertext beyond recognition. */
function refuseEncryptedDefaults(chartPath: string): void {
  const path = join(chartPath, 'values.yaml');
  if (existsSync(path) && hasSopsMetadata(readText(path)))
    throw inputErrorAt(
      path,
      "Helm reads this file as it is, so it can't be encrypted. Move its secrets to a file that you pass with --bindings.",
    );
}

async function runTemplate(
  { path, releaseName, values }: Chart,
  target: ChartTarget,
  limits: ProgramLimits,
): Promise<string> {
  const { namespace, isUpgrade, server } = target;
  const args = [
    'template',
    `--namespace=${namespace}`,
    '--values=-',
    '--include-crds',
    ...(isUpgrade ? ['--is-upgrade'] : []),
    // davit's own plan validates the objects, decides who may take them over, and limits the rate of requests.
    ...(server
      ? ['--dry-run=server', '--take-ownership', '--disable-openapi-validation', '--qps=10000', '--burst-limit=10000']
      : []),
  ];
  const invocation = { ...limits, path, stdin: asYamlSafeJson(toJson(values)), env: { HELM_KUBEAPISERVER: server } };
  if (!isOciReference(path)) return runHelm([...args, '--', releaseName, resolve(path)], invocation);

  const { repository, version } = parseOciReference(path);
  const pull = (flags: readonly string[]): Promise<string> =>
    runHelm(
      [...args, ...flags, ...(version ? [`--version=${version}`] : []), '--', releaseName, repository],
      invocation,
    );
  return pull([]).catch((error: unknown) => {
    // As for Docker, only a registry on this machine may do without TLS.
    const isPlainHttp = error instanceof ProgramError && error.stderr.includes('HTTP response to HTTPS client');
    if (isPlainHttp && LOOPBACK_REGISTRY.test(path)) return pull(['--plain-http']);
    throw error;
  });
}

/** Runs Helm with the user's registry settings, but without any cluster or credentials of its own. */
async function runHelm(args: readonly string[], invocation: Parameters<typeof runProgram>[2]): Promise<string> {
  const clusterSettings = Object.keys(process.env).filter((name) => name.toUpperCase().startsWith('HELM_KUBE'));
  const env = {
    ...Object.fromEntries(clusterSettings.map((name) => [name, undefined])),
    KUBECONFIG: devNull,
    KUBECACHEDIR: devNull,
    HELM_DRIVER: undefined,
    // Debugging prints values.
    HELM_DEBUG: undefined,
    ...invocation.env,
  };
  const output = await runProgram('helm', args, { ...invocation, env });
  if (output === undefined) throw missingProgramError(invocation.path, 'render a chart', 'helm, 3.17 or later,');
  return output;
}

function parseOciReference(path: string): { repository: string; name: string; version: string | undefined } {
  const [, repository, name, version, digest = ''] = OCI_REFERENCE.exec(path) ?? [];
  if (repository === undefined || name === undefined || (version === undefined && digest === ''))
    throw new InputError('A chart in a registry is written oci://HOST/PATH/NAME:VERSION.');
  // A tag can't have a plus sign, so Helm writes an underscore for it.
  return { repository: repository + digest, name, version: version?.replace('_', '+') };
}

/**
 * Helm reads every number of a values file as floating-point, and prints the tag 20240101 as 2.0240101e+07. `--set`
 * doesn't, but values must stay off the command line. This returns the pairs that were printed so, as text.
 */
function withMisprintedIntegersAsText(pairs: Fields, output: string): Fields {
  const entries = Object.entries(pairs).flatMap(([key, value]): [string, unknown][] => {
    if (isFields(value)) {
      const nested = withMisprintedIntegersAsText(value, output);
      return Object.keys(nested).length > 0 ? [[key, nested]] : [];
    }
    if (typeof value !== 'bigint' && !Number.isInteger(value)) return [];
    const printed = asGoFloat(Number(value));
    return Math.abs(Number(value)) >= SMALLEST_WITH_EXPONENT && output.includes(printed) ? [[key, toJson(value)]] : [];
  });
  return Object.fromEntries(entries);
}

/** Locates each line by Helm's `# Source:` comment above it. The line numbers of the templates are not known. */
function sourceOf(path: string, text: string): YamlSource {
  let files: string[] | undefined;
  const findFiles = (): string[] => {
    let file = path;
    return text.split('\n').map((line) => {
      // On Windows, Helm writes the paths of a chart's crds/ with backslashes.
      const template = /^# Source: [^/\\]+[/\\](.+)$/.exec(line)?.[1]?.replaceAll('\\', '/');
      if (template !== undefined) file = `${path.replace(/[/\\]+$/, '')}/${template}`;
      return file;
    });
  };
  return { text, locate: (line) => (files ??= findFiles())[line] ?? path };
}
