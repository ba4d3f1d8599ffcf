import { locateToolsPath } from './programs/locate.ts';

let path: Promise<string> | undefined;

/**
 * Returns a value for PATH that has the plain helm, kustomize, sops and age-keygen first, and then the current PATH.
 * It needs no running sandbox. The first call may have to install the programs.
 */
export function toolsPath(): Promise<string> {
  return (path ??= locateToolsPath({ env: process.env }));
}
