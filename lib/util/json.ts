import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** JSON with sorted keys, in which integers above 2^53 (read as BigInt) keep their digits. */
export function toJson(value: unknown): string {
  return stringify(value) ?? 'null';
}

export function sha256(content: string | Buffer): string {
  return hash('sha256', content);
}

/** The same JSON, with these characters of its strings written as `\u0041`. */
export function withEscapes(json: string, characters: RegExp): string {
  return json.replaceAll(characters, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
