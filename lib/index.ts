export { ClusterError, DavitError, GuardError, InputError, TimeoutError, type Problem } from './errors.ts';
export type { Action, DavitEvent, ObjectResult, Outcome, RemovalResult, Verdict } from './events.ts';
export type { Diagnosis, LastDeploy, MemberStatus, PodCause, ReleaseStatus, Stage, UndoResult } from './events.ts';
export type { FieldChange, Preview, PreviewedRemoval, PreviewedStep } from './events.ts';
export type { ListedRelease, ReleaseHistory, ReleaseList, Revision } from './events.ts';
export type { Bindings } from './input/bindings/bindings.ts';
export type { ResultDocument } from './report/document.ts';
export type { Identity } from './resource/identity.ts';
export type { KubeObject } from './resource/object.ts';
export { type ConversionResult, convert } from './commands/convert.ts';
export { deploy, globalDeploy, plan, planGlobalDeploy } from './commands/deploy.ts';
export type {
  ConvertOptions,
  DeployOptions,
  GlobalDeployOptions,
  HistoryOptions,
  InitOptions,
  ListOptions,
  PlanOptions,
  PruneOptions,
  RenderOptions,
  RestartOptions,
  RetireOptions,
  RollbackOptions,
  RunOptions,
  StatusOptions,
} from './commands/options.ts';
export { history } from './commands/history.ts';
export { list } from './commands/list.ts';
export { planRollback, rollback } from './commands/rollback.ts';
export { init } from './commands/init.ts';
export { planPrune, prune } from './commands/prune.ts';
export { render, type Rendering } from './commands/render.ts';
export { restart } from './commands/restart.ts';
export { retire } from './commands/retire.ts';
export { run } from './commands/run.ts';
export { status } from './commands/status.ts';
export { version } from './commands/version.ts';
