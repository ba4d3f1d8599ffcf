import { randomBytes } from 'node:crypto';
import { InputError, inputErrorAt, mapReportingAll } from '../errors.ts';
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

type Found = Pick<Manifest, 'body' | 'source'>;

// What `kubectl get -o yaml` leaves in a file. Sent back, it would be refused, or be owned by davit from then on.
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

/** The objects of a document: the items of a List, or else the document itself. */
export function objectsOf({ value, source }: Pick<YamlDocument, 'value' | 'source'>, budget = new Budget()): Found[] {
  budget.spend('objects', 1, source);
  const refuse = (problem: string): never => {
    throw inputErrorAt(source, `${problem}.`);
  };
  if (!isFields(value)) return refuse('this document is no Kubernetes object: it must be a map');
  const { apiVersion, kind, metadata, items } = value;
  if (!isName(kind) || !isName(apiVersion)) return refuse('this document needs apiVersion and kind');
  const name = valueAt(metadata, 'name') ?? valueAt(metadata, 'generateName');
  const isList = kind === 'List' || (kind.endsWith('List') && name === undefined);
  if (isList && (Array.isArray(items) || items === null)) {
    // The server leaves the type off the items of a typed list.
    const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    const unpack = (item: unknown): Found[] =>
      objectsOf({ value: isFields(item) ? { ...type, ...item } : item, source }, budget);
    return mapReportingAll(items ?? [], unpack).flat();
  }
  if (!isName(name)) return refuse(`this ${kind} needs metadata.name or metadata.generateName, as a string`);
  return [{ body: value as KubeObject, source }];
}

/** The text goes into URLs, where these would address something else. */
function isName(value: unknown): value is string {
  return typeof value === 'string' && !/^\.{0,2}$/.test(value);
}

/** Checks an object, and puts it into the form in which it is sent. */
export function prepare(object: Found): Manifest {
  try {
    const cleaned = 'status' in object.body ? withValueAt(object.body, ['status'], undefined) : object.body;
    const body = withoutAggregatedRules(withoutEmptyCaBundles(foldStringData(checkedMetadata(cleaned))));
    return {
      body,
      source: object.source,
      settings: settingsOf(body.metadata.annotations),
      retirement: retirementIn(body),
      generatedName: generatedNameFor(body),
    };
  } catch (error) {
    throw error instanceof InputError ? manifestError(object, error.message) : error;
  }
}

/** davit picks the name, and not the server, so that a write whose response was lost can be repeated safely. */
function generatedNameFor({ metadata: { name, generateName = '' } }: KubeObject): string | undefined {
  return name == null ? generateName.slice(0, 55) + randomBytes(4).toString('hex') : undefined;
}

function checkedMetadata(body: KubeObject): KubeObject {
  const namespace: unknown = body.metadata.namespace ?? '';
  if (namespace !== '' && !isName(namespace)) throw new InputError('metadata.namespace must be a name, as a string.');
  const owners: unknown = body.metadata.ownerReferences ?? [];
  if (!Array.isArray(owners) || !owners.every(isFields))
    throw new InputError('metadata.ownerReferences must list maps.');
  const labels = stringsIn(body.metadata.labels, 'metadata.labels', SERVER_SET.labels);
  const annotations = stringsIn(body.metadata.annotations, 'metadata.annotations', SERVER_SET.annotations);
  checkAnnotations(annotations);
  const misplaced = Object.keys(labels ?? {}).find((key) => key.startsWith(PREFIX));
  if (misplaced) throw new InputError(`${misplaced} has no effect as a label. Make it an annotation.`);
  const checked: Fields = { ...body.metadata, labels, annotations };
  const kept = Object.keys(checked).filter((key) => checked[key] != null && !SERVER_SET.metadata.has(key));
  return { ...body, metadata: Object.fromEntries(kept.map((key) => [key, checked[key]])) };
}

/** A map of strings. It is checked here, and its values never quoted, because the server's refusal would echo them. */
function stringsIn(map: unknown, path: string, dropped?: ReadonlySet<string>): Labels | undefined {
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

/** The server never stores `stringData`, so a key dropped from it would stay in `data` for ever. */
function foldStringData(body: KubeObject): KubeObject {
  if (!isSecret(body)) return body;
  // `{password=hunter2}` is a key to YAML, so a key can't be quoted before it is known to be one.
  const keys = [body.data, body.stringData].filter(isFields).flatMap((map) => Object.keys(map));
  if (!keys.every((key) => /^[-.\w]+$/.test(key))) {
    throw new InputError('a key has characters other than letters, digits, -, _ and dots. Write key: value.');
  }
  const encoded = Object.entries(stringsIn(body.data, 'data') ?? {}).map(([key, value]): [string, string] => {
    const joined = value.replaceAll(/[\r\n]/g, '');
    if (joined.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(joined)) return [key, joined];
    throw new InputError(`data.${key} is not base64. Plain text goes under stringData.`);
  });
  const plain = Object.entries(stringsIn(body.stringData, 'stringData') ?? {});
  const all = [...encoded, ...plain.map(([key, value]) => [key, Buffer.from(value).toString('base64')] as const)];
  const data = all.length > 0 ? Object.fromEntries(all) : undefined;
  return withValueAt(withValueAt(body, ['stringData'], undefined), ['data'], data);
}

/** An empty `caBundle` is a placeholder for an injector to fill. Applying it would wipe the injected one each time. */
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

/** A controller fills in the rules of such a role. Applying the usual `rules: []` would take them away each time. */
function withoutAggregatedRules(body: KubeObject): KubeObject {
  const isPlaceholder = body.rules === null || (Array.isArray(body.rules) && body.rules.length === 0);
  const isAggregated = body.kind === 'ClusterRole' && isFields(body.aggregationRule);
  return isAggregated && isPlaceholder ? withValueAt(body, ['rules'], undefined) : body;
}
