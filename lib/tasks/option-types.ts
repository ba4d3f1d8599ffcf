import { InputError } from '../errors.ts';
import { nearestTo } from '../resource/nearest.ts';
import type { GlobalDeployOptions, PruneOptions, ReconcileOptions, RestartOptions, RunOptions } from './options.ts';

type Name = keyof (ReconcileOptions & GlobalDeployOptions & PruneOptions & RestartOptions & RunOptions);

const TYPES: Readonly<Record<Name, 'boolean' | 'number' | 'string' | 'list' | 'object' | 'function'>> = {
  adopt: 'boolean',
  all: 'boolean',
  allKinds: 'boolean',
  allowMassPrune: 'boolean',
  allowMissing: 'boolean',
  clusterWide: 'boolean',
  createNamespace: 'boolean',
  isGlobal: 'boolean',
  prune: 'boolean',
  rollbackOnFailure: 'boolean',
  selectorAsFilter: 'boolean',
  skipCrds: 'boolean',
  skipPlanValidation: 'boolean',
  verifyResult: 'boolean',
  failureGraceSeconds: 'number',
  globalTimeoutSeconds: 'number',
  lockTimeoutSeconds: 'number',
  context: 'string',
  currentSha: 'string',
  kubeconfig: 'string',
  mode: 'string',
  namespace: 'string',
  partialsDir: 'string',
  recordNamespace: 'string',
  release: 'string',
  selector: 'string',
  template: 'string',
  allowDelete: 'list',
  arguments: 'list',
  bindings: 'list',
  command: 'list',
  daemonsets: 'list',
  deployments: 'list',
  filenames: 'list',
  protectedNamespaces: 'list',
  statefulsets: 'list',
  envVars: 'object',
  signal: 'object',
  stdin: 'object',
  confirm: 'function',
  onEvent: 'function',
};

/** No compiler checks a caller in plain JavaScript, and a `dryRun` or a `prune: 'false'` that is passed over deletes. */
export function checkOptions(options: object): void {
  for (const [name, value] of Object.entries(options) as [string, unknown][]) {
    if (value === undefined || value === null) continue;
    if (!Object.hasOwn(TYPES, name)) throw new InputError(`There is no option ${name}.${adviceFor(name)}`);
    const type = TYPES[name as Name];
    const isRight =
      (Array.isArray(value) && type !== 'object' ? 'list' : typeof value) === type && !Number.isNaN(value);
    if (!isRight) throw new InputError(`The option ${name} must be of the type ${type}.`);
  }
}

function adviceFor(name: string): string {
  if (name === 'dryRun') return ' Call plan, planPrune or planGlobalDeploy.';
  const nearest = nearestTo(name, Object.keys(TYPES));
  return nearest ? ` Did you mean ${nearest}?` : '';
}
