import { chmodSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { ROOT, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { exited, type Stage } from '../support/stage.ts';

/** Returns the stage's kubeconfig, with its context under the names that the manual uses. */
export function kubeconfigOf(stage: Stage): string {
  const kubeconfig = JSON.parse(readFileSync(stage.kubeconfig, 'utf8'));
  const contexts = ['staging', 'production'].map((name) => ({ ...kubeconfig.contexts[0], name }));
  return JSON.stringify({ ...kubeconfig, contexts });
}

/** Creates a repository like a reader's, with davit installed. Files under `bin/` replace real programs. */
export function projectWith(files: Record<string, string>, stage?: Stage) {
  const folder = folderWith({
    'package.json': '{"type": "module"}',
    kubeconfig: stage ? kubeconfigOf(stage) : '',
    ...files,
  });
  const links = { 'node_modules/davit': '', 'node_modules/.bin/davit': 'exe/davit', 'exe/davit': 'exe/davit' };
  for (const [path, target] of Object.entries(links)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    symlinkSync(join(ROOT, target), join(folder, path));
  }
  for (const path of Object.keys(files)) if (path.startsWith('bin/')) chmodSync(join(folder, path), 0o755);

  const programs = [join(folder, 'bin'), join(folder, 'exe'), ...(stage ? [dirname(stage.sandbox.kubectl)] : [])];
  const base = {
    PATH: [...programs, process.env.PATH].join(delimiter),
    KUBECONFIG: join(folder, 'kubeconfig'),
    npm_config_offline: 'true',
  };
  const begin = (script, env = {}) =>
    start('bash', ['-euo', 'pipefail', '-c', `cd "$0"\n${onStage(script, stage)}`, folder], {
      env: { ...base, ...env },
    });
  return {
    begin,
    /** Runs the script, expects every command to succeed, and returns their output. */
    async run(script, env = {}) {
      const result = await begin(script, env);
      exited(0, result);
      return result;
    },
    read: (path) => readFileSync(join(folder, path), 'utf8'),
  };
}

/** Replaces the manual's namespace `shop` with the stage's, because specs can't share a namespace. */
export function onStage(text: string, stage?: Stage): string {
  return text.replaceAll(/(?<=[ '])shop(?=[ '])/g, stage?.namespace ?? 'shop');
}
