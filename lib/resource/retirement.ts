import type { Fields, Labels } from './object.ts';

/** What a Retirement asks for: to delete its targets once their successor is up. It is never sent to the cluster. */
export interface RetirementSpec {
  readonly targets: {
    /** Each as `Kind.group`. */
    readonly kinds: readonly string[];
    readonly selector: Labels;
    readonly names: readonly string[] | undefined;
  };
  readonly when:
    | {
        readonly kind: string;
        readonly name: string | undefined;
        readonly sameName: boolean;
        readonly state: 'ready' | 'exists';
      }
    | undefined;
  /** A merge patch that every target gets first. */
  readonly prepare: Fields | undefined;
  readonly removeFinalizers: readonly string[];
}
