import { InputError } from '../errors.ts';
import { isFields, valueAt, type Fields, type KubeObject } from '../resource/object.ts';
import type { RetirementSpec } from '../resource/resource.ts';
import { parseSelector, SELECTOR_FORM } from '../resource/selector.ts';

/**
 * Parses the spec of a Retirement, or returns undefined for any other object. Unknown fields are errors, because a
 * mistyped `when` would delete the targets too early.
 */
export function retirementIn(body: KubeObject): RetirementSpec | undefined {
  if (!body.apiVersion.startsWith('davit.dev/')) return undefined;
  if (body.apiVersion !== 'davit.dev/v1' || body.kind !== 'Retirement') {
    throw new InputError('the only kind in davit.dev is Retirement, at davit.dev/v1.');
  }
  mapWithKeys(body, 'the document', ['apiVersion', 'kind', 'metadata', 'spec']);
  const { targets, when, prepare, removeFinalizers } = mapWithKeys(body.spec, 'spec', [
    'targets',
    'when',
    'prepare',
    'removeFinalizers',
  ]);
  if (prepare !== undefined && (!isFields(prepare) || valueAt(prepare, 'metadata', 'finalizers') !== undefined)) {
    throw new InputError(
      'spec.prepare must be a map, and must not set finalizers. Use spec.removeFinalizers for those.',
    );
  }
  const parsedTargets = readTargets(targets);
  const relabelled = Object.keys(parsedTargets.selector).find(
    (key) => valueAt(prepare, 'metadata', 'labels', key) !== undefined,
  );
  if (relabelled !== undefined || valueAt(prepare, 'metadata', 'labels') === null) {
    throw new InputError("spec.prepare must not change the selector's labels, or the targets would stop matching it.");
  }
  return {
    targets: parsedTargets,
    when: when === undefined ? undefined : readCondition(when),
    prepare,
    removeFinalizers: removeFinalizers === undefined ? [] : namesIn(removeFinalizers, 'spec.removeFinalizers'),
  };
}

function readTargets(value: unknown): RetirementSpec['targets'] {
  const { kinds, selector: text, names } = mapWithKeys(value, 'spec.targets', ['kinds', 'selector', 'names']);
  if (text === undefined && names === undefined) throw new InputError('spec.targets needs a selector or names.');
  const selector = text === undefined ? {} : parseSelector(typeof text === 'string' ? text : '');
  if (selector === undefined) throw new InputError(`spec.targets.selector must be ${SELECTOR_FORM}.`);
  return {
    kinds: namesIn(kinds, 'spec.targets.kinds'),
    selector,
    names: names === undefined ? undefined : namesIn(names, 'spec.targets.names'),
  };
}

function readCondition(value: unknown): RetirementSpec['when'] {
  const {
    kind,
    name,
    sameName = false,
    state = 'ready',
  } = mapWithKeys(value, 'spec.when', ['kind', 'name', 'sameName', 'state']);
  if (!isName(kind)) throw new InputError('spec.when needs a kind.');
  if (state !== 'ready' && state !== 'exists') throw new InputError('spec.when.state must be ready or exists.');
  if (typeof sameName === 'boolean' && (name === undefined || (isName(name) && !sameName))) {
    return { kind, name, sameName, state };
  }
  throw new InputError('spec.when takes either a name or sameName: true.');
}

/** Returns the value as a map. Throws if it is not a map, or has a key that is not in `keys`. */
function mapWithKeys(value: unknown, path: string, keys: readonly string[]): Fields {
  if (!isFields(value)) throw new InputError(`${path} must be a map.`);
  const unknown = Object.keys(value).find((key) => !keys.includes(key));
  if (unknown !== undefined)
    throw new InputError(`${path} has no field ${unknown}. Its fields are: ${keys.join(', ')}.`);
  return value;
}

function namesIn(value: unknown, path: string): string[] {
  if (Array.isArray(value) && value.length > 0 && value.every(isName)) return value;
  throw new InputError(`${path} must be a list of names.`);
}

function isName(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}
