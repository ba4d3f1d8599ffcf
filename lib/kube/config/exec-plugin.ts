// https://kubernetes.io/docs/reference/access-authn-authz/authentication/#client-go-credential-plugins
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { valueAt } from '../../resource/object.ts';
import { loadSpawn } from '../../util/spawn.ts';
import type { IssuedCredentials, PluginOptions } from './credentials.ts';
import type { ClusterEntry, PluginEntry } from './types.ts';

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';
/** How long a person has to sign in through a browser. */
const INTERACTIVE_SECONDS = 300;

/** Runs a login plugin. Its stderr is shown to the user. Its stdout is a secret, and is never quoted. */
export async function runPlugin(
  plugin: PluginEntry,
  cluster: ClusterEntry,
  options: PluginOptions,
): Promise<IssuedCredentials> {
  const { apiVersion = '', command, interactiveMode, provideClusterInfo } = plugin;
  if (!command) throw new Error('its login plugin has no command.');
  if (!API_VERSIONS.includes(apiVersion)) throw new Error(`its login plugin must have apiVersion ${API_VERSIONS[0]}.`);
  const interactive = interactiveMode !== 'Never' && isatty(0) && !options.isStdinTaken;
  if (interactiveMode === 'Always' && !interactive) {
    throw new Error(`${command} has interactiveMode Always, and stdin is not a terminal that it may use.`);
  }
  const spec = { interactive, ...(provideClusterInfo && { cluster: clusterInfo(cluster) }) };
  const info = JSON.stringify({ kind: 'ExecCredential', apiVersion, spec });
  const seconds = interactive ? INTERACTIVE_SECONDS : options.seconds;
  return parseExecCredential(
    await captureOutput({ ...plugin, command }, info, interactive, { ...options, seconds }),
    plugin,
  );
}

function clusterInfo(cluster: ClusterEntry): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': cluster['certificate-authority-data'],
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}

async function captureOutput(
  { command, args, env, installHint }: PluginEntry & { command: string },
  info: string,
  interactive: boolean,
  { seconds, signal }: PluginOptions,
): Promise<string> {
  const variables = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value]));
  const spawn = await loadSpawn();
  const child = spawn(command, args ?? [], {
    env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO: info },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    killSignal: 'SIGKILL',
    signal,
  });
  const giveUp = (): unknown => child.stdout.destroy(new Error(`${command} did not finish within ${seconds}s.`));
  const timer = setTimeout(giveUp, seconds * 1000);
  try {
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]);
    if (child.exitCode === 0) return output;
    throw new Error(`${command} ended with ${child.signalCode ?? `exit code ${child.exitCode}`}.`);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    throw new Error(`its login plugin ${command} is not installed.${installHint ? `\n${installHint.trim()}` : ''}`);
  } finally {
    clearTimeout(timer);
    // Its children are left running, because one of them may be the user's browser.
    child.kill('SIGKILL');
    // A child of the plugin may hold the pipe open, which would keep this process from exiting.
    child.stdout.destroy();
  }
}

function parseExecCredential(output: string, { command, apiVersion }: PluginEntry): IssuedCredentials {
  const printed = tryParseJson(output);
  if (valueAt(printed, 'apiVersion') !== apiVersion) {
    throw new Error(`${command} did not print an ExecCredential of ${apiVersion}.`);
  }
  const field = (name: string): string | undefined => {
    const value = valueAt(printed, 'status', name);
    return typeof value === 'string' ? value : undefined;
  };
  const [token, cert, key] = [field('token'), field('clientCertificateData'), field('clientKeyData')];
  const certificate = cert && key ? { cert, key } : undefined;
  if (!token && !certificate) throw new Error(`${command} printed neither a token nor a certificate and its key.`);
  // An expiry in the past means that a clock is wrong. Wait for a 401, rather than run the plugin for every request.
  const expiry = Date.parse(field('expirationTimestamp') ?? '');
  return { token, certificate, expiresAt: expiry > Date.now() ? expiry : Infinity };
}

function tryParseJson(output: string): unknown {
  try {
    return JSON.parse(output);
  } catch {
    return undefined;
  }
}
