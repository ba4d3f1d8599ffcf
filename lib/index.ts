export { ClusterError, DavitError, GuardError, InputError, TimeoutError } from './errors.ts';
export type { Action, DavitEvent, ObjectResult, Outcome, RemovalResult, Verdict } from './events.ts';
export type { Diagnosis, LastDeploy, MemberStatus, PodCause, ReleaseStatus, Stage, UndoResult } from './events.ts';
export type { FieldChange, Preview, PreviewedRemoval, PreviewedStep } from './events.ts';
export type { Bindings } from './manifest/bindings.ts';
export type { ResultDocument } from './report/document.ts';
export type { Identity } from './resource/identity.ts';
export type { KubeObject } from './resource/object.ts';
export { deploy, globalDeploy, planGlobalDeploy } from './tasks/deploy.ts';
export type {
  DeployOptions,
  GlobalDeployOptions,
  InitOptions,
  PruneOptions,
  RenderOptions,
  RestartOptions,
  RetireOptions,
  RunOptions,
  StatusOptions,
} from './tasks/options.ts';
export { init } from './tasks/init.ts';
export { plan } from './tasks/plan.ts';
export { planPrune, prune } from './tasks/prune.ts';
export { render, type Rendering } from './tasks/render.ts';
export { restart } from './tasks/restart.ts';
export { retire } from './tasks/retire.ts';
export { run } from './tasks/run.ts';
export { status } from './tasks/status.ts';
export { version } from './tasks/version.ts';
