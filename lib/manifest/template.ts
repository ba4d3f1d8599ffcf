import { dirname, isAbsolute, join } from 'node:path';
import { toJson } from '../resource/json.ts';
import type { Fields } from '../resource/object.ts';
import { compile } from './compile.ts';
import { partialFolders, partialsIn } from './files.ts';
import type { Budget } from './limits.ts';
import { Output } from './output.ts';
import { topScope, withBindings, type Render, type Scope } from './scope.ts';
import { Slots } from './slots.ts';
import { readBytes, readText, withoutReserved } from './text.ts';
import type { Warn, YamlSource } from './yaml.ts';

export type Renderer = (path: string, text: string) => YamlSource;

/** Makes a function that renders a template. Partials and files are found and read once for all its calls. */
export function renderer(bindings: Fields, partialsDir: string | undefined, warn: Warn, budget: Budget): Renderer {
  withoutReserved(toJson(bindings), '--bindings');
  const slots = new Slots(budget);
  const compiled = (path: string, text: string): Render => compile(path, withoutReserved(text, path));
  const partialAt = memoized((path): Render => {
    const render = compiled(path, readText(path, budget));
    return (scope, output) =>
      render({ ...scope, context: { value: withBindings(scope.context.value, bindings) } }, output);
  });
  const listed = memoized((folder) => partialsIn(folder, budget));
  const fileAt = memoized((path) => readBytes(path, budget));
  const scopeFor = memoized((folder): Scope => {
    const listings = partialFolders(folder, partialsDir).map(listed);
    const findPartial = (name: string): Render | undefined => {
      const path = listings.find((paths) => paths.has(name))?.get(name);
      return path === undefined ? undefined : partialAt(path);
    };
    const readFile = (name: string): Buffer => fileAt(isAbsolute(name) ? name : join(folder, name));
    return topScope({ bindings, slots, budget, warn, readFile, findPartial });
  });
  return (path, text) => {
    const output = new Output(budget);
    compiled(path, text)(scopeFor(dirname(path)), output);
    return slots.toSource(output, `${path}:1`);
  };
}

function memoized<Result>(compute: (key: string) => Result): (key: string) => Result {
  const results = new Map<string, Result>();
  return (key) => {
    const result = results.get(key) ?? compute(key);
    results.set(key, result);
    return result;
  };
}
