import type { Scope } from '../scope.ts';
import { read } from '../scope.ts';
import { Unconvertible } from '../ruby.ts';
import {
  asCall,
  asString,
  type Block,
  call,
  concat,
  either,
  type Kind,
  literal,
  NIL,
  requireString,
  truthOf,
  type Value,
} from './values.ts';

/** Converts a call of a function, or of a module's method. Returns undefined for arguments that it has no rule for. */
type RubyFunction = (args: readonly Value[], scope: Scope, block?: Block) => Value | undefined;

const base64 = ofOne('base64', 'text');
const fromBase64 = ofOne('fromBase64', 'text');
const parseUrl = ofOne('parseUrl', 'map');
const fromYaml = ofOne('fromYaml', undefined);
const hasVariable: RubyFunction = ([name]) => name && truthOf(variable(name));
const raise: RubyFunction = (args) => call('fail', [args.at(-1) ?? literal('the template raised an error.')]);

/** The functions and modules' methods that templates use, by the name that they are called with. */
export const FUNCTIONS: Readonly<Record<string, RubyFunction>> = {
  partial,
  raise,
  fail: raise,
  require: () => NIL,
  Integer: ofOne('int', 'integer'),
  String: (args) => concat(args),
  URI: parseUrl,
  'URI.parse': parseUrl,
  'ERB::Util.url_encode': ofOne('urlEncode', 'text'),
  'File.basename': ofOne('basename', 'text'),
  'File.read': () => {
    throw new Unconvertible(
      "File.read starts from the working folder. Use {{file PATH}}, which starts from the template's",
    );
  },
  'Base64.encode64': base64,
  'Base64.strict_encode64': base64,
  'Base64.decode64': fromBase64,
  'Base64.strict_decode64': fromBase64,
  'Digest::SHA256.hexdigest': ofOne('sha256', 'text'),
  'JSON.generate': ofOne('toOrderedJson', 'text'),
  'JSON.dump': ofOne('toOrderedJson', 'text'),
  'JSON.parse': fromYaml,
  'YAML.load': fromYaml,
  'YAML.safe_load': fromYaml,
  'ENV.[]': ([name]) => name && { ...variable(name), mayBeMissing: true, mayBeNil: true },
  'ENV.fetch': ([name, given], _, block) => {
    const fallback = name && block ? block.apply([name]) : given;
    return name && (fallback ? either(variable(name), fallback) : variable(name));
  },
  'ENV.key?': hasVariable,
  'ENV.has_key?': hasVariable,
  'ENV.include?': hasVariable,
  'binding.local_variable_defined?': ([name], scope) => isDefined(read(requireString(name, 'the name'), scope)),
  'binding.local_variable_get': ([name], scope) => read(requireString(name, 'the name'), scope),
};

/** Returns Ruby's `defined?` for a variable. */
export function isDefined(value: Value): Value {
  return value.type === 'path' && value.from === 'binding' ? call('isDefined', [value], 'boolean') : literal(true);
}

function ofOne(helper: string, kind: Kind | undefined): RubyFunction {
  return (args) => (args.length === 1 ? call(helper, args, kind) : undefined);
}

function variable(name: Value): Value {
  return { ...call('env', [name], 'text'), isYamlText: true };
}

function partial([name, locals, surplus]: readonly Value[], { file }: Scope): Value | undefined {
  if (name === undefined || surplus) return undefined;
  file.partials.add(asString(name));
  const map = asCall(locals, 'dict');
  // A map that is not written out becomes the partial's context.
  const context = locals && (!map || map.args.length > 0) ? [locals] : [];
  if (context.length > 0) file.project.calledWithMap.add(asString(name));
  for (const [key, value] of map?.named ?? []) {
    if (value.isYamlText) file.project.yamlTextArguments.add(key);
  }
  // krane's partial is a line of JSON.
  return call('toOrderedJson', [call('partial', [name, ...context], undefined, map?.named)], 'text');
}
