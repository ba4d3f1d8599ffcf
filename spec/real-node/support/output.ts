import { config, expect } from 'chai';

// A case takes too long to run again only to see what davit printed.
config.truncateThreshold = 0;

/** For cases about a failure's cause, which need not wait out the default grace. */
export const SHORT_GRACE = ['--failure-grace', '3s'];

/** For a redeploy of an object that is already in trouble, so that a slow start can't use up the time. */
export const SHORT_TIMEOUT = ['--global-timeout', '8s'];

/** The last line that says that the object failed or timed out. Events and logs, which may name any cause, are not in it. */
export function verdictOn({ kind, metadata }, output: string): string {
  const verdicts = output.match(new RegExp(`${kind}/${metadata.name} (failed|timed out).*`, 'g'));
  expect(verdicts, `a verdict on ${kind}/${metadata.name} in:\n${output}`).to.be.an('array');
  return verdicts!.at(-1)!;
}

/** What davit suggests trying. */
export function adviceIn(output: string): string {
  const advice = output.match(/To try: .*/g);
  expect(advice, `advice in:\n${output}`).to.be.an('array');
  return advice!.join('\n');
}
