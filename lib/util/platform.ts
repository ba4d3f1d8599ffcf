import path from 'node:path';

// What differs on Windows. Each function takes the platform's facts as arguments, so that specs can give it Windows's.

export function withForwardSlashes(file: string, { sep } = path): string {
  return file.replaceAll(sep, '/');
}

/** Checks whether a program is named by its path, and so is not looked up in PATH. */
export function isProgramPath(program: string, { sep } = path): boolean {
  return program.includes('/') || program.includes(sep);
}

/** Returns the files that a program's path may mean. On Windows, `scripts/check` also starts `scripts/check.cmd`. */
export function filesOfProgram(program: string, { sep } = path, env = process.env): string[] {
  const suffixes = sep === '/' ? [] : (env.PATHEXT || '.COM;.EXE;.BAT;.CMD').split(';').filter(Boolean);
  return [program, ...suffixes.map((suffix) => program + suffix)];
}
