import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load, YAMLException } from 'js-yaml';
import { InputError, messageOf } from '../../errors.ts';
import { type Fields, isFields, valueAt } from '../../resource/object.ts';
import { summarizeNames, closestMatch } from '../../util/text.ts';
import { type Endpoint, endpointFrom } from './endpoint.ts';
import type { Access, ClusterEntry, UserEntry } from './types.ts';

type Section = 'context' | 'cluster' | 'user';

interface Entry {
  readonly section: Section;
  readonly name: string;
  readonly fields: Fields;
}

const IN_CLUSTER = 'in-cluster';
const SECTIONS: readonly Section[] = ['context', 'cluster', 'user'];
const FILE_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** Where a context's API server is, and how to sign in to it. `paths` is in the format of `$KUBECONFIG`. */
export function endpointOf(context: string, paths: string | undefined = process.env.KUBECONFIG): Endpoint {
  return endpointFrom(accessFor(context, paths || join(homedir(), '.kube', 'config')));
}

/** The pod's service account, whose files are mounted below `root`. */
export function inClusterAccess(root = ''): Access {
  const config = new KubeConfig();
  config.loadFromCluster(root);
  const { server, caFile } = config.getCurrentCluster() ?? {};
  const tokenFile = valueAt(config.getCurrentUser(), 'authProvider', 'config', 'tokenFile') as string;
  return { context: IN_CLUSTER, cluster: { server, 'certificate-authority': caFile }, user: { tokenFile } };
}

function accessFor(context: string, paths: string): Access {
  // krane splits at a semicolon on every platform.
  const files = paths.split(new RegExp(`[${delimiter};]`)).filter((path) => path !== '');
  const entries = files.flatMap(entriesIn);
  // The first file to define a name wins, and no field of a later one is merged in.
  const find = (section: Section, name: unknown): Fields | undefined =>
    entries.find((entry) => entry.section === section && entry.name === String(name))?.fields;

  const chosen = find('context', context);
  if (!chosen && context === IN_CLUSTER && process.env.KUBERNETES_SERVICE_HOST) return inClusterAccess();
  if (!chosen) throw new InputError(explainAbsence(context, paths, entries));
  const named = (section: Section): Fields => {
    const fields = find(section, chosen[section]);
    if (fields) return fields;
    throw new InputError(`The context ${context} names a ${section} that the kubeconfig doesn't define.`);
  };
  return { context, cluster: named('cluster') as ClusterEntry, user: chosen.user ? (named('user') as UserEntry) : {} };
}

function explainAbsence(context: string, paths: string, entries: readonly Entry[]): string {
  if (context === IN_CLUSTER) return `The context ${IN_CLUSTER} needs a pod, and KUBERNETES_SERVICE_HOST is not set.`;
  // A CI variable may hold the kubeconfig itself, tokens and all, where its path belongs.
  if (/[\n{]|^[\w+/]{200}/.test(paths)) return 'KUBECONFIG must hold the path of a kubeconfig, not its content.';
  if (entries.length === 0) return `There is no kubeconfig at ${paths}. Point KUBECONFIG at one.`;
  const names = [...new Set(entries.filter(({ section }) => section === 'context').map(({ name }) => name))];
  const nearest = closestMatch(context, names);
  const advice = nearest ? `Did you mean ${nearest}?` : `It has: ${summarizeNames(names, 20) || 'none'}.`;
  return `The kubeconfig has no context called ${context}. ${advice}`;
}

function entriesIn(path: string): Entry[] {
  try {
    const config = load(readFileSync(path, 'utf8'), { json: true }) ?? {};
    if (!isFields(config)) throw new Error('it is not a kubeconfig');
    return SECTIONS.flatMap((section) => entriesOf(section, config[`${section}s`] ?? [], dirname(path)));
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    // A syntax error's message quotes the file, tokens and all.
    const problem = error instanceof YAMLException ? `:${error.mark.line + 1}: invalid YAML` : `: ${messageOf(error)}`;
    throw new InputError(`${path}${problem}. Repair this kubeconfig, or leave it out of KUBECONFIG.`);
  }
}

function entriesOf(section: Section, list: unknown, folder: string): Entry[] {
  if (!Array.isArray(list)) throw new Error(`${section}s must be a list`);
  const names = new Set<string>();
  return list.map((item) => {
    const [name, fields] = [String(valueAt(item, 'name')), valueAt(item, section)];
    if (names.has(name)) throw new Error(`it has two ${section}s called ${name}`);
    names.add(name);
    return { section, name, fields: isFields(fields) ? withAbsolutePaths(fields, folder) : {} };
  });
}

/** A path is relative to the file that it is written in. A command without a folder is looked up in PATH. */
function withAbsolutePaths(fields: Fields, folder: string): Fields {
  const resolved: Record<string, unknown> = { ...fields };
  for (const key of FILE_FIELDS) {
    const path = fields[key];
    if (typeof path === 'string' && path !== '') resolved[key] = resolve(folder, path);
  }
  const { exec } = fields;
  if (isFields(exec) && typeof exec.command === 'string' && exec.command.includes(sep)) {
    resolved.exec = { ...exec, command: resolve(folder, exec.command) };
  }
  return resolved;
}
