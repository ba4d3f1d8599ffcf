import { randomBytes } from 'node:crypto';
import { combinedError, formatProblem, InputError, inputErrorAt, mapReportingAll } from '../errors.ts';
import { checkAnnotations, PREFIX, settingsOf } from '../resource/annotations.ts';
import {
  type Fields,
  isFields,
  isSecret,
  type KubeObject,
  type Labels,
  valueAt,
  withValueAt,
} from '../resource/object.ts';
import { OWN_ANNOTATIONS, RELEASE_LABEL } from '../resource/ownership-marks.ts';
import { type Manifest, manifestError } from '../resource/resource.ts';
import { Budget } from './limits.ts';
import { retirementIn } from './retirement.ts';
import type { YamlDocument } from './yaml/parse.ts';

/** How many hexadecimal digits follow the `generateName` in a generated name. */
export const GENERATED_SUFFIX_LENGTH = 8;

type ParsedObject = Pick<Manifest, 'body' | 'source'>;

// Metadata that `kubectl get -o yaml` leaves in a file. If it were applied, the server would reject it or make davit
// its field manager.
const SERVER_SET = {
  metadata: new Set([
    'uid',
    'resourceVersion',
    'generation',
    'selfLink',
    'managedFields',
    'creationTimestamp',
    'deletionTimestamp',
    'deletionGracePeriodSeconds',
  ]),
  labels: new Set([RELEASE_LABEL]),
  annotations: new Set([
    ...OWN_ANNOTATIONS,
    'kubectl.kubernetes.io/last-applied-configuration',
    'deployment.kubernetes.io/revision',
  ]),
};

/** Returns the items if the document is a List, and otherwise the document itself. */
export function objectsOf(
  { value, source }: Pick<YamlDocument, 'value' | 'source'>,
  budget = new Budget(),
): ParsedObject[] {
  budget.spend('objects', 1, source);
  const refuse = (problem: string): never => {
    throw inputErrorAt(source, `${problem}.`);
  };
  if (!isFields(value)) return refuse('this document is not a Kubernetes object: it must be a map');
  const { apiVersion, kind, metadata, items } = value;
  if (!isName(kind) || !isName(apiVersion)) return refuse('this document needs apiVersion and kind');
  const name = valueAt(metadata, 'name') ?? valueAt(metadata, 'generateName');
  const isList = kind === 'List' || (kind.endsWith('List') && name === undefined);
  if (isList && (Array.isArray(items) || items === null)) {
    // The server omits apiVersion and kind from the items of a typed list, such as a PodList.
    const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    const unpack = (item: unknown): ParsedObject[] =>
      objectsOf({ value: isFields(item) ? { ...type, ...item } : item, source }, budget);
    return mapReportingAll(items ?? [], unpack).flat();
  }
  if (!isName(name)) return refuse(`this ${kind} needs metadata.name or metadata.generateName, as a string`);
  return [{ body: value as KubeObject, source }];
}

/** Checks for a string other than "", "." and "..", which would address something else in a request URL. */
function isName(value: unknown): value is string {
  return typeof value === 'string' && !/^\.{0,2}$/.test(value);
}

/** Validates an object and converts it to the form that is sent to the server. */
export function normalize(object: ParsedObject): Manifest {
  try {
    const withoutStatus = 'status' in object.body ? withValueAt(object.body, ['status'], undefined) : object.body;
    const body = withoutAggregatedRules(withoutEmptyCaBundles(foldStringData(normalizeMetadata(withoutStatus))));
    return {
      body,
      source: object.source,
      settings: settingsOf(body.metadata.annotations),
      retirement: retirementIn(body),
      generatedName: generatedNameFor(body),
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw combinedError(error.problems.map((problem) => manifestError(object, formatProblem(problem))));
  }
}

/**
 * Returns a random name for an object that has only `generateName`. davit picks the name instead of the server, so that
 * a create whose response was lost can be retried safely.
 */
export function generatedNameFor({ metadata: { name, generateName = '' } }: KubeObject): string | undefined {
  return name == null
    ? generateName.slice(0, 55) + randomBytes(GENERATED_SUFFIX_LENGTH / 2).toString('hex')
    : undefined;
}

function normalizeMetadata(body: KubeObject): KubeObject {
  const namespace: unknown = body.metadata.namespace ?? '';
  if (namespace !== '' && !isName(namespace)) throw new InputError('metadata.namespace must be a name, as a string.');
  const owners: unknown = body.metadata.ownerReferences ?? [];
  if (!Array.isArray(owners) || !owners.every(isFields))
    throw new InputError('metadata.ownerReferences must be a list of maps.');
  const labels = stringMap(body.metadata.labels, 'metadata.labels', SERVER_SET.labels);
  const annotations = stringMap(body.metadata.annotations, 'metadata.annotations', SERVER_SET.annotations);
  checkAnnotations(annotations);
  const misplaced = Object.keys(labels ?? {}).find((key) => key.startsWith(PREFIX));
  if (misplaced) throw new InputError(`${misplaced} has no effect as a label. Make it an annotation.`);
  const metadata: Fields = { ...body.metadata, labels, annotations };
  const kept = Object.keys(metadata).filter((key) => metadata[key] != null && !SERVER_SET.metadata.has(key));
  return { ...body, metadata: Object.fromEntries(kept.map((key) => [key, metadata[key]])) };
}

/**
 * Validates a map of strings and returns it without the `dropped` keys, or undefined if it is empty. This is not left
 * to the server, whose error message would quote the values.
 */
function stringMap(map: unknown, path: string, dropped?: ReadonlySet<string>): Labels | undefined {
  if (map === undefined || map === null) return undefined;
  if (!isFields(map)) throw new InputError(`${path} must be a map.`);
  const keys = Object.keys(map).filter((key) => !dropped?.has(key));
  const entries = keys.map((key): [string, string] => {
    const value = map[key];
    if (value === null || typeof value === 'string') return [key, value ?? ''];
    throw new InputError(`${path}.${key} must be a string. Put it in quotes.`);
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/**
 * Moves a Secret's `stringData` into `data`. The server never stores `stringData`, so a key that was later removed from
 * it would stay in `data` forever.
 */
function foldStringData(body: KubeObject): KubeObject {
  if (!isSecret(body)) return body;
  // YAML reads `{password=hunter2}` as a key, so validate the keys before any error message quotes one.
  const keys = [body.data, body.stringData].filter(isFields).flatMap((map) => Object.keys(map));
  if (!keys.every((key) => /^[-.\w]+$/.test(key))) {
    throw new InputError('a key has characters other than letters, digits, -, _ and dots. Write key: value.');
  }
  const encoded = Object.entries(stringMap(body.data, 'data') ?? {}).map(([key, value]): [string, string] => {
    const joined = value.replaceAll(/[\r\n]/g, '');
    if (joined.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(joined)) return [key, joined];
    throw new InputError(`data.${key} is not base64. Plain text goes under stringData.`);
  });
  const plain = Object.entries(stringMap(body.stringData, 'stringData') ?? {});
  const all = [...encoded, ...plain.map(([key, value]) => [key, Buffer.from(value).toString('base64')] as const)];
  const data = all.length > 0 ? Object.fromEntries(all) : undefined;
  return withValueAt(withValueAt(body, ['stringData'], undefined), ['data'], data);
}

/**
 * Removes each empty `caBundle`. It is a placeholder for a CA injector, and applying it would erase the injected CA.
 */
function withoutEmptyCaBundles(body: KubeObject): KubeObject {
  const without = <Holder extends Fields>(holder: Holder, ...path: string[]): Holder => {
    const bundle = valueAt(holder, ...path, 'caBundle');
    // Cg== is a newline, which generators write where the field is required.
    const isEmpty = bundle === null || bundle === '' || bundle === 'Cg==';
    return isEmpty ? withValueAt(holder, [...path, 'caBundle'], undefined) : holder;
  };
  if (body.kind === 'APIService') return without(body, 'spec');
  if (body.kind === 'CustomResourceDefinition') return without(body, 'spec', 'conversion', 'webhook', 'clientConfig');
  if (!body.kind.endsWith('WebhookConfiguration') || !Array.isArray(body.webhooks)) return body;
  return { ...body, webhooks: body.webhooks.map((webhook: Fields) => without(webhook, 'clientConfig')) };
}

/**
 * Removes `rules: []` from an aggregated ClusterRole. Applying it would erase the rules that the controller filled in.
 */
function withoutAggregatedRules(body: KubeObject): KubeObject {
  const isPlaceholder = body.rules === null || (Array.isArray(body.rules) && body.rules.length === 0);
  const isAggregated = body.kind === 'ClusterRole' && isFields(body.aggregationRule);
  return isAggregated && isPlaceholder ? withValueAt(body, ['rules'], undefined) : body;
}
