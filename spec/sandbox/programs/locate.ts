import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { symlink } from 'node:fs/promises';
import { devNull, homedir } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { fillOnce } from './cache.ts';
import { CONDA_TOOLS, installWithConda } from './conda.ts';
import {
  downloadKubernetes,
  downloadReleases,
  downloadTool,
  OFFICIAL_RELEASES,
  type ReleaseSites,
} from './download.ts';
import { PROGRAM_NAMES } from './names.ts';
import { type Tool, TOOL_NAMES, type ToolName, TOOLS } from './tool-table.ts';

export type Programs = Record<(typeof PROGRAM_NAMES)[number], string>;

type Search = {
  version?: string;
  env: NodeJS.ProcessEnv;
  sites?: ReleaseSites;
  announce?: (message: string) => void;
};

const DEFAULT_VERSION = '1.34';

export async function locatePrograms(search: Search): Promise<Programs> {
  const { env, sites = OFFICIAL_RELEASES, announce = console.error } = search;
  const wanted = parseVersion(search.version || env.DAVIT_SANDBOX_VERSION);
  const searchPath = searchPathOf(env);
  const onPath = await programsOnPath(searchPath, wanted);
  if (onPath) return onPath;

  const version = wanted ?? DEFAULT_VERSION;
  const folder = join(cacheFolder(env), `kubernetes-${version}-${process.platform}-${process.arch}`);
  const conda = condaOn(searchPath);
  const packages = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
  await fillOnce(folder, PROGRAM_NAMES, (scratch) => {
    announce(`Installing Kubernetes ${version} and etcd into ${folder}, with ${conda ?? 'their official releases'}.`);
    return conda ? installWithConda(conda, packages, scratch, env) : downloadReleases(sites, version, scratch);
  });
  return Object.fromEntries(PROGRAM_NAMES.map((name) => [name, join(folder, name)])) as Programs;
}

/** Finds or installs one of the tools, and returns the path of its executable. */
export async function locateTool(name: ToolName, search: Omit<Search, 'version'>): Promise<string> {
  const { env, sites = OFFICIAL_RELEASES, announce = console.error } = search;
  const tool = TOOLS[name];
  const wanted = env[tool.versionVariable]?.replace(/^v/, '');
  if (wanted && !/^\d+\.\d+\.\d+$/.test(wanted)) {
    throw new Error(
      `"${wanted}" is not a full version of ${tool.title}. Set ${tool.versionVariable} to one like ${tool.defaultVersion}.`,
    );
  }
  const searchPath = searchPathOf(env);
  const onPath = await toolOnPath(tool, searchPath, wanted || tool.requiredMajor);
  if (onPath) return onPath;

  const version = wanted || tool.defaultVersion;
  const folder = join(cacheFolder(env), `${name}-${version}-${process.platform}-${process.arch}`);
  const conda = condaOn(searchPath);
  const packages = [`${tool.condaPackage}=${version}`];
  await fillOnce(folder, [tool.executable], (scratch) => {
    announce(`Installing ${tool.title} ${version} into ${folder}, with ${conda ?? 'its official release'}.`);
    return conda ? installWithConda(conda, packages, scratch, env) : downloadTool(sites, name, version, scratch);
  });
  return join(folder, tool.executable);
}

/** Finds or installs every tool, and returns the PATH of `search.env` with a folder of links to them in front. */
export async function locateToolsPath(search: Omit<Search, 'version'>): Promise<string> {
  const paths: string[] = [];
  for (const name of TOOL_NAMES) paths.push(await locateTool(name, search));
  // A tool's own folder can't go first, because it may also hold a wrong version of another tool, or of Node.
  const digest = createHash('sha256').update(paths.join(delimiter)).digest('hex').slice(0, 12);
  const folder = join(cacheFolder(search.env), `tools-${digest}`);
  await fillOnce(
    folder,
    paths.map((path) => basename(path)),
    async (scratch) => {
      for (const path of paths) await symlink(path, join(scratch, basename(path)));
      return scratch;
    },
  );
  return [folder, ...searchPathOf(search.env)].join(delimiter);
}

async function toolOnPath(tool: Tool, searchPath: string[], series: string | undefined): Promise<string | undefined> {
  const path = which(tool.executable, searchPath);
  if (!path || !series) return path;
  const reported = await reportedVersion(path, tool.versionArgs);
  return reported && isRelease(reported, series) ? path : undefined;
}

/** Finds or installs the kubelet that matches the API server's version. Only the real-node VM runs it. */
export async function locateKubelet(programs: Programs, search: Omit<Search, 'version'>): Promise<string> {
  const { env, sites = OFFICIAL_RELEASES, announce = console.error } = search;
  const version = await reportedVersion(programs['kube-apiserver'], ['--version']);
  if (!version) throw new Error(`${programs['kube-apiserver']} did not report its version.`);

  const folder = join(cacheFolder(env), `kubelet-${version}-${process.platform}-${process.arch}`);
  const conda = condaOn(searchPathOf(env));
  await fillOnce(folder, ['kubelet'], (scratch) => {
    announce(`Installing the kubelet ${version} into ${folder}, with ${conda ?? 'its official release'}.`);
    return conda
      ? installWithConda(conda, [`kubernetes-node=${version}`], scratch, env)
      : downloadKubernetes(sites.kubernetes, version, ['kubelet'], scratch);
  });
  return join(folder, 'kubelet');
}

export function searchPathOf(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? '').split(delimiter).filter(Boolean);
}

function condaOn(searchPath: string[]): string | undefined {
  return CONDA_TOOLS.map((tool) => which(tool, searchPath)).find(Boolean);
}

function parseVersion(version: string | undefined): string | undefined {
  if (!version) return undefined;
  if (/^v?\d+\.\d+(\.\d+)?$/.test(version)) return version.replace(/^v/, '');
  throw new Error(`"${version}" is not a Kubernetes version. Name one like 1.34 or 1.34.3.`);
}

export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.DAVIT_SANDBOX_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'davit'));
}

async function programsOnPath(searchPath: string[], wanted: string | undefined): Promise<Programs | undefined> {
  const apiServer = which('kube-apiserver', searchPath);
  if (!apiServer) return undefined;
  // Programs in the same folder are the most likely to have the same version.
  const folders = [dirname(realpathSync(apiServer)), dirname(apiServer), ...searchPath];
  const found = PROGRAM_NAMES.map((name) => [name, which(name, folders)]);
  if (found.some(([, path]) => !path)) return undefined;

  const programs = Object.fromEntries(found) as Programs;
  const server = await reportedVersion(apiServer, ['--version']);
  if (!server || (wanted && !isRelease(server, wanted))) return undefined;
  const client = await reportedVersion(programs.kubectl, ['version', '--client']);
  return client && isRelease(client, server.replace(/\.\d+$/, '')) ? programs : undefined;
}

function isRelease(version: string, series: string): boolean {
  return `${version}.`.startsWith(`${series}.`);
}

async function reportedVersion(program: string, args: string[]): Promise<string | undefined> {
  const env = { PATH: process.env.PATH, KUBECONFIG: devNull, KUBERC: 'off' };
  const output = await promisify(execFile)(program, args, { env }).catch(() => undefined);
  return output?.stdout.match(/(?:v|^\w+ )(\d+\.\d+\.\d+)/)?.[1];
}

export function which(name: string, folders: string[]): string | undefined {
  return folders.map((folder) => resolve(folder, name)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
