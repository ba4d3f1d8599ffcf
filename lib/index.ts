export { ClusterError, DavitError, GuardError, InputError, TimeoutError, type Problem } from './errors.ts';
export type { Action, DavitEvent, ObjectResult, Outcome, RemovalResult, Verdict } from './events.ts';
export type { Diagnosis, LastDeploy, MemberStatus, PodCause, ReleaseStatus, Stage, UndoResult } from './events.ts';
export type { FieldChange, Preview, PreviewedRemoval, PreviewedStep } from './events.ts';
export type { ListedRelease, ReleaseHistory, ReleaseList, Rendering, Revision } from './events.ts';
export type { Bindings } from './input/bindings/bindings.ts';
export type { ResultDocument } from './report/document.ts';
export type { Identity } from './resource/identity.ts';
export type { KubeObject } from './resource/object.ts';
export { type ConversionResult, convert } from './commands/convert.ts';
export { globalDeploy, planGlobalDeploy } from './commands/deploy.ts';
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
export { init } from './commands/init.ts';
export { version } from './commands/version.ts';
export {
  deploy,
  history,
  list,
  plan,
  planPrune,
  planRollback,
  prune,
  render,
  restart,
  retire,
  rollback,
  run,
  status,
} from './project/functions.ts';
export type { EnvironmentOptions } from './project/options.ts';
export type { EnvironmentResult, TargetResult } from './environment-result.ts';
export type { Target } from './resource/target.ts';
