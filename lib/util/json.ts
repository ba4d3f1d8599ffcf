import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** Serializes to JSON with sorted keys. Integers above 2^53, which are read as BigInt, keep all their digits. */
export function toJson(value: unknown): string {
  return stringify(value) ?? 'null';
}

export function sha256(content: string | Buffer): string {
  return hash('sha256', content);
}

/** Replaces the matching characters in JSON text with escapes such as `\u0041`. */
export function withUnicodeEscapes(json: string, characters: RegExp): string {
  return json.replaceAll(characters, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Escapes the characters that JSON allows and a YAML parser rejects or folds. The server reads an apply as YAML. */
export function asYamlSafeJson(json: string): string {
  return withUnicodeEscapes(json, /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g);
}
