import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { mergeDeep } from '../../lib/resource/object.ts';
import { type Sandbox, startSandbox } from '../sandbox/index.ts';
import { sharedSandbox } from '../sandbox/shared.ts';
import { davit } from './cli.ts';
import { folderWith } from './files.ts';
import { mergeKubeconfigs } from './kubeconfigs.ts';
import { asYaml, exited, JSON_OUTPUT } from './stage.ts';

export type Sandboxes = Record<'eu' | 'us' | 'ap', Sandbox>;

let count = 0;

/** Starts two more sandboxes for the enclosing `describe`. With the shared one, they are the clusters eu, us and ap. */
export function withThreeClusters(): Sandboxes {
  const sandboxes = {} as Sandboxes;
  before(async function () {
    this.timeout(600_000);
    sandboxes.eu = await sharedSandbox();
    [sandboxes.us, sandboxes.ap] = await Promise.all([startSandbox(), startSandbox()]);
  });
  after(() => Promise.all([sandboxes.us?.stop(), sandboxes.ap?.stop()]));
  return sandboxes;
}

/**
 * Writes a project with these releases, each a list of objects in which `{{NAME}}` is a binding. Its environment has
 * the waves [eu] and [us, ap], and a namespace of its own. `more` is merged into the file.
 */
export function newFleet(sandboxes: Sandboxes, releases: Record<string, object[]>, more = {}) {
  const namespace = `fleet-${++count}`;
  const env = namespace;
  const folder = folderWith(Object.fromEntries(Object.keys(releases).map((name) => [`${name}/app.yaml.hbs`, ''])));
  const clusters = Object.keys(sandboxes);
  const fleet = {
    namespace,
    env,
    folder,
    project: join(folder, 'davit.yaml'),
    kubeconfig: mergeKubeconfigs(clusters.map((name) => ({ name, kubeconfig: sandboxes[name].kubeconfig }))),
    setObjects: (release, objects) =>
      writeFileSync(
        join(folder, release, 'app.yaml.hbs'),
        asYaml(objects)
          .replaceAll('}}', '} }')
          .replaceAll(/\{\{([^{}]+)\} \}/g, '{{$1}}'),
      ),
    /** Writes the project file again. `environment` stands for this fleet's environment. */
    configure({ environment = {}, ...rest } = {}) {
      const content = {
        releases: Object.fromEntries(
          Object.keys(releases).map((name) => [name, { namespace, filenames: [name], createNamespace: true }]),
        ),
        clusters: Object.fromEntries(clusters.map((name) => [name, { context: name }])),
        environments: { [env]: { waves: [['eu'], ['us', 'ap']], ...environment } },
      };
      writeFileSync(fleet.project, dump(mergeDeep(content, rest)));
    },
    /** Writes the script `./check`, which first adds its environment to the log that `checks` returns. */
    setCheck(body: string) {
      writeFileSync(
        join(folder, 'check'),
        `#!/bin/sh\necho "$DAVIT_ENVIRONMENT $DAVIT_CLUSTER $DAVIT_CONTEXT $*" >>checks.log\n${body}\n`,
      );
      chmodSync(join(folder, 'check'), 0o755);
    },
    checks: () =>
      existsSync(join(folder, 'checks.log')) ? readFileSync(join(folder, 'checks.log'), 'utf8').trim().split('\n') : [],
    davit: (command, ...flags) =>
      davit([command, '--env', env, '--project', fleet.project, ...flags], { env: { KUBECONFIG: fleet.kubeconfig } }),
    options: () => ({ env, project: fleet.project, kubeconfig: fleet.kubeconfig }),
    /** Runs a command, expects this exit code, and returns the environment's result. */
    async result(code, command, ...flags) {
      const result = await fleet.davit(command, ...flags, ...JSON_OUTPUT);
      exited(code, result);
      return JSON.parse(result.stdout).environment;
    },
    /** Like `result`, but returns each target's status by its name. */
    statuses: async (code, command, ...flags) =>
      Object.fromEntries(
        (await fleet.result(code, command, ...flags)).targets.map(({ target, status }) => [target.name, status]),
      ),
    request: (cluster, method, path, body?) =>
      sandboxes[cluster].request(method, `/api/v1/namespaces/${namespace}${path}`, body),
    /** Returns a ConfigMap's `key` on each cluster, or null where it is missing. */
    values: (name) =>
      Promise.all(
        clusters.map(
          async (cluster) => (await fleet.request(cluster, 'GET', `/configmaps/${name}`)).body.data?.key ?? null,
        ),
      ),
    /** Returns davit's writes to all clusters during `action`. */
    async writesDuring(action) {
      const logs = () => Promise.all(clusters.map((name) => sandboxes[name].auditLog()));
      const lengths = (await logs()).map((log) => log.length);
      await action();
      const isWrite = ({ userAgent, verb, dryRun, uri }) =>
        userAgent === 'davit' && !dryRun && !uri.includes('selfsubject') && !['get', 'list', 'watch'].includes(verb);
      return (await logs()).flatMap((log, index) =>
        log
          .slice(lengths[index])
          .filter(isWrite)
          .map(({ verb, uri }) => `${clusters[index]} ${verb} ${uri.split('?')[0].split('/').slice(-2).join('/')}`),
      );
    },
  };
  for (const [name, objects] of Object.entries(releases)) fleet.setObjects(name, objects);
  fleet.configure(more);
  return fleet;
}
