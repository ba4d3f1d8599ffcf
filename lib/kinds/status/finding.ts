/** One thing that a custom resource's status says about it. */
export interface Finding {
  /**
   * - `final`: the operator has given up.
   * - `failed`: it reports a failure, which it may still retry.
   * - `troubled`: something is wrong that often passes, such as a reference to an object that doesn't exist yet.
   * - `working`: it is not ready yet.
   * - `paused`: it has been told to do nothing.
   */
  readonly meaning: 'final' | 'failed' | 'troubled' | 'working' | 'paused' | 'ready';
  readonly detail: string;
  /** It is about a part that may be optional, so it doesn't count once the whole object is said to be ready or paused. */
  readonly isMinor?: boolean;
  /** The generation that it describes, if it names one of its own. */
  readonly observedGeneration?: number;
}
