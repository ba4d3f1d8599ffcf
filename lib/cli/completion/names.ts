import { readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { InputError } from '../../errors.ts';

// These read only local files. A file that is missing or invalid gives no names, because an error message would land
// in the middle of the line that the user is typing.

export async function contexts(): Promise<string[]> {
  const { contextNames } = await import('../../commands/contexts.ts');
  return unlessInvalid(contextNames);
}

/** Returns the values that the project file offers for a flag. Once `--env` is given, they are that environment's. */
export async function namesInProject(
  flag: 'env' | 'release' | 'cluster',
  { project, env }: { project: string | undefined; env: string | undefined },
): Promise<readonly string[]> {
  const { readProject } = await import('../../project/file.ts');
  return unlessInvalid(() => {
    // The shell expands `~` only when the command runs.
    const path = project?.startsWith('~/') ? homedir() + project.slice(1) : project;
    const { environments, releases, clusters } = readProject(path, () => {});
    const environment = env === undefined ? undefined : environments[env];
    if (flag === 'release') return environment?.releases ?? Object.keys(releases);
    if (flag === 'cluster') return environment?.waves?.flat() ?? Object.keys(clusters);
    return Object.keys(environments);
  });
}

/** Returns the folders and bindings files that `@PATH` could become. No shell completes a path after an `@`. */
export function bindingsFiles(word: string): string[] {
  if (!word.startsWith('@')) return [];
  const folder = word.slice(1, word.lastIndexOf('/') + 1 || 1);
  const wantsHidden = word.startsWith(`@${folder}.`);
  try {
    return readdirSync(folder || '.').flatMap((name) => {
      if (name.startsWith('.') && !wantsHidden) return [];
      if (statSync(folder + name, { throwIfNoEntry: false })?.isDirectory()) return [`@${folder}${name}/`];
      return /\.(json|ya?ml)$/i.test(name) ? [`@${folder}${name}`] : [];
    });
  } catch {
    return [];
  }
}

function unlessInvalid<Names extends readonly string[]>(read: () => Names): Names | [] {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}
