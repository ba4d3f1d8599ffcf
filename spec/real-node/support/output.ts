import { config, expect } from 'chai';

// A test takes too long to run again just to see what davit printed.
config.truncateThreshold = 0;

/** For tests of a failure's cause, which need not wait for the default grace period. */
export const SHORT_GRACE = ['--failure-grace', '3s'];

/** For a redeploy of an object that is already failing, so that a slow start can't use up the timeout. */
export const SHORT_TIMEOUT = ['--global-timeout', '8s'];

/**
 * Returns the last line that reports the object as failed or timed out. It excludes events and logs, which may mention
 * any cause.
 */
export function verdictOn({ kind, metadata }, output: string): string {
  const verdicts = output.match(new RegExp(`${kind}/${metadata.name} (failed|timed out).*`, 'g'));
  expect(verdicts, `a verdict on ${kind}/${metadata.name} in:\n${output}`).to.be.an('array');
  return verdicts!.at(-1)!;
}

/** Returns the advice that davit printed. */
export function adviceIn(output: string): string {
  const advice = output.match(/To try: .*/g);
  expect(advice, `advice in:\n${output}`).to.be.an('array');
  return advice!.join('\n');
}
