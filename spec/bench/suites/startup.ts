import { match, strictEqual } from 'node:assert';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../support/cli.ts';
import { folderWith } from '../../support/files.ts';
import { measureOffline, type OfflineCase } from '../offline.ts';
import type { Suite } from '../options.ts';
import { count } from '../table.ts';
import { DAVIT } from '../tools.ts';

export const startup: Suite = {
  name: 'startup',
  summary: 'davit version, --help and render, beside an empty Node program',
  run(options) {
    const names = Array.from({ length: options.shrunk(1000) }, (_, index) => `app-${index}`);
    const loop = `{{#each names as |name|}}\n${deployment('{{name}}')}{{/each}}\n`;
    const separate = Object.fromEntries(names.map((name) => [`${name}.yaml.hbs`, deployment(name)]));
    return measureOffline('Start-up and rendering', options, [
      { name: 'davit version', command: () => [DAVIT, 'version'], check: (stdout) => match(stdout, /\d+\.\d+\.\d+/) },
      { name: 'davit --help', command: () => [DAVIT, '--help'], check: (stdout) => match(stdout, /deploy/) },
      {
        name: 'davit version, without its code cache',
        command: () => [withoutCodeCache(), 'version'],
        check: (stdout) => match(stdout, /\d+\.\d+\.\d+/),
      },
      rendering('one template with a loop', names, { 'apps.yaml.hbs': loop }),
      rendering('a template each', names, separate),
    ]);
  },
};

/** Returns a copy of davit that starts as it does on another Node than the one that built it. */
function withoutCodeCache(): string {
  const folder = folderWith({});
  for (const path of ['exe', 'dist/cli'])
    cpSync(join(ROOT, path), join(folder, path), { recursive: true, filter: (file) => !file.endsWith('.cache') });
  return join(folder, 'exe/davit');
}

function rendering(source: string, names: string[], files: Record<string, string>): OfflineCase {
  const folder = folderWith(files);
  const bindings = JSON.stringify({ names, replicas: 2, tag: 'v1' });
  return {
    name: `davit render, ${count(names.length)} Deployments from ${source}`,
    command: () => [DAVIT, 'render', '-f', folder, '--bindings', bindings],
    check: (stdout) => strictEqual(stdout.match(/^kind: Deployment$/gm)?.length, names.length),
  };
}

function deployment(name: string): string {
  return `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
spec:
  replicas: {{@root.replicas}}
  selector:
    matchLabels:
      app: ${name}
  template:
    metadata:
      labels:
        app: ${name}
    spec:
      containers:
        - name: web
          image: example.test/${name}:{{@root.tag}}
          ports:
            - containerPort: 8080
`;
}
