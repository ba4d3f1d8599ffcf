import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { load, YAMLException } from 'js-yaml';
import { InputError, messageOf } from '../../errors.ts';
import { type Fields, isFields, valueAt } from '../../resource/object.ts';
import { groupBy } from '../../util/group-by.ts';
import { closestMatch, summarizeNames } from '../../util/text.ts';
import { type Endpoint, endpointFrom } from './endpoint.ts';
import type { ClusterEntry, ContextEntries, UserEntry } from './types.ts';

type Section = 'context' | 'cluster' | 'user';

interface Entry {
  readonly section: Section;
  readonly name: string;
  readonly fields: Fields;
}

const IN_CLUSTER = 'in-cluster';
const SERVICE_ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';
const SECTIONS: readonly Section[] = ['context', 'cluster', 'user'];
const FILE_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** The kubeconfig files of one `$KUBECONFIG`, read once. */
export interface Kubeconfig {
  readonly paths: string;
  readonly entries: readonly Entry[];
}

/** `given` has the format of `$KUBECONFIG`. */
export function readKubeconfig(given: string | undefined = process.env.KUBECONFIG): Kubeconfig {
  const paths = given || defaultKubeconfig();
  // krane splits at a semicolon on every platform.
  const files = paths.split(new RegExp(`[${delimiter};]`)).filter((path) => path !== '');
  return { paths, entries: files.flatMap(readEntries) };
}

/** On Windows, kubectl looks in HOME and on the home drive before it looks in the user's profile. */
export function defaultKubeconfig(platform = process.platform, env = process.env): string {
  const inHome = (home: string): string => join(home, '.kube', 'config');
  const homes = platform === 'win32' ? [env.HOME, env.HOMEDRIVE && env.HOMEPATH && env.HOMEDRIVE + env.HOMEPATH] : [];
  return inHome(homes.find((home) => home && existsSync(inHome(home))) ?? homedir());
}

/** Returns a context's API server and the means to authenticate to it. */
export function endpointOf(context: string, paths?: string): Endpoint {
  return endpointIn(readKubeconfig(paths), context);
}

export function endpointIn(kubeconfig: Kubeconfig, context: string): Endpoint {
  return endpointFrom(resolveContext(context, kubeconfig));
}

/** Returns the contexts whose cluster has this address, each with the name of its user. */
export function contextsFor({ entries }: Kubeconfig, server: string): { name: string; user: unknown }[] {
  const firstOfEachName = (section: Section): Entry[] =>
    [
      ...groupBy(
        entries.filter((entry) => entry.section === section),
        ({ name }) => name,
      ).values(),
    ].map(([first]) => first);
  const clusters = firstOfEachName('cluster')
    .filter(({ fields }) => isSameServer(String(fields.server), server))
    .map(({ name }) => name);
  return firstOfEachName('context')
    .filter(({ fields }) => clusters.includes(String(fields.cluster)))
    .map(({ name, fields }) => ({ name, user: fields.user }));
}

/** Compares two addresses of API servers. `https://`, the port 443 and a final slash make no difference. */
export function isSameServer(a: string, b: string): boolean {
  const [first, second] = [a, b].map((address) => {
    const url = address.includes('://') ? address : `https://${address}`;
    return URL.canParse(url) ? new URL(url).origin + new URL(url).pathname.replace(/\/+$/, '') : null;
  });
  return first !== null && first === second;
}

/** Returns the entries for the Pod's ServiceAccount, whose files are mounted below `root`. */
export function inClusterEntries(root = ''): ContextEntries {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const folder = `${root}${SERVICE_ACCOUNT_FOLDER}`;
  return {
    context: IN_CLUSTER,
    cluster: { server, 'certificate-authority': `${folder}/ca.crt` },
    user: { tokenFile: `${folder}/token` },
  };
}

function resolveContext(context: string, { paths, entries }: Kubeconfig): ContextEntries {
  // The first file to define a name wins. Fields from later files are not merged in.
  const find = (section: Section, name: unknown): Fields | undefined =>
    entries.find((entry) => entry.section === section && entry.name === String(name))?.fields;

  const chosen = find('context', context);
  if (!chosen && context === IN_CLUSTER && process.env.KUBERNETES_SERVICE_HOST) return inClusterEntries();
  if (!chosen) throw new InputError(explainMissingContext(context, paths, entries));
  const referencedEntry = (section: Section): Fields => {
    const fields = find(section, chosen[section]);
    if (fields) return fields;
    throw new InputError(`The context ${context} names a ${section} that the kubeconfig doesn't define.`);
  };
  return {
    context,
    cluster: referencedEntry('cluster') as ClusterEntry,
    user: chosen.user ? (referencedEntry('user') as UserEntry) : {},
  };
}

function explainMissingContext(context: string, paths: string, entries: readonly Entry[]): string {
  if (context === IN_CLUSTER)
    return `The context ${IN_CLUSTER} works only inside a Pod, and KUBERNETES_SERVICE_HOST is not set.`;
  // A CI variable may hold the kubeconfig's content, with its tokens, instead of its path. Don't quote that.
  if (/[\n{]|^[\w+/]{200}/.test(paths)) return 'KUBECONFIG must hold the path of a kubeconfig, not its content.';
  if (entries.length === 0) return `There is no kubeconfig at ${paths}. Point KUBECONFIG at one.`;
  const names = [...new Set(entries.filter(({ section }) => section === 'context').map(({ name }) => name))];
  const nearest = closestMatch(context, names);
  const advice = nearest ? `Did you mean ${nearest}?` : `It has: ${summarizeNames(names, 20) || 'none'}.`;
  return `The kubeconfig has no context called ${context}. ${advice}`;
}

function readEntries(path: string): Entry[] {
  try {
    const config = load(readFileSync(path, 'utf8'), { json: true }) ?? {};
    if (!isFields(config)) throw new Error('it is not a kubeconfig');
    return SECTIONS.flatMap((section) => parseSection(section, config[`${section}s`] ?? [], dirname(path)));
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    // A syntax error's message quotes the file, which may contain tokens.
    const problem = error instanceof YAMLException ? `:${error.mark.line + 1}: invalid YAML` : `: ${messageOf(error)}`;
    throw new InputError(`${path}${problem}. Fix this kubeconfig, or leave it out of KUBECONFIG.`);
  }
}

function parseSection(section: Section, list: unknown, folder: string): Entry[] {
  if (!Array.isArray(list)) throw new Error(`${section}s must be a list`);
  const names = new Set<string>();
  return list.map((item) => {
    const [name, fields] = [String(valueAt(item, 'name')), valueAt(item, section)];
    if (names.has(name)) throw new Error(`it has two ${section}s called ${name}`);
    names.add(name);
    return { section, name, fields: isFields(fields) ? withAbsolutePaths(fields, folder) : {} };
  });
}

/** Resolves paths relative to the kubeconfig's folder. A command without a folder is left to be looked up in PATH. */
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
