/** One release on one cluster of an environment. */
export interface Target {
  /** `CLUSTER/RELEASE`, by their names in the project file. */
  readonly name: string;
  readonly cluster: string;
  /** Empty for `render`, which reads no kubeconfig. */
  readonly context: string;
  readonly namespace: string;
  readonly release: string;
  /** The position of its cluster's wave in the environment, from 1. */
  readonly wave: number;
}
