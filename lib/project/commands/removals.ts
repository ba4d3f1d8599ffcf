import { modeOf } from '../../commands/prune.ts';
import { policyFrom } from '../../commands/resolve-options.ts';
import { retireUntilDone } from '../../commands/retire.ts';
import type { EnvironmentResult } from '../../environment-result.ts';
import { InputError } from '../../errors.ts';
import { loadFor } from '../../pipeline/release.ts';
import { applyAll } from '../apply-all.ts';
import { previewOfAll } from '../consent.ts';
import { planAll, plannedAmong } from '../plans.ts';
import { withClusters } from '../run.ts';

/** Prunes every target, or with `all` tears the environment down, in reverse order. */
export function pruneEnvironment(given: object, { isPreview }: { isPreview: boolean }): Promise<EnvironmentResult> {
  return withClusters('prune', given, async (run) => {
    const planned = await planAll(run, ({ options, inputOptions }) =>
      Promise.resolve({
        policy: policyFrom(options, { mode: modeOf(options), isPreview }),
        load: (release) => loadFor(release, { ...options, ...inputOptions }),
      }),
    );
    return isPreview
      ? previewOfAll(run, planned)
      : applyAll(run, planned, { isReversed: run.targets.some(({ options }) => options.all) });
  });
}

/** Carries out the Retirements of every target that has any. */
export function retireEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('retire', given, async (run) => {
    const planned = await planAll(run, ({ options, inputOptions }) =>
      Promise.resolve({
        policy: policyFrom(options, { mode: 'retire' }),
        load: (release) => loadFor(release, { ...options, ...inputOptions }),
        apply: (release, source, gates) =>
          retireUntilDone(release, source, { ...gates, everySeconds: options.everySeconds }),
      }),
    );
    const idle = plannedAmong(planned).filter(([, { plan }]) => !plan.manifests.some(({ retirement }) => retirement));
    if (idle.length === planned.size)
      throw new InputError("No target's input contains a Retirement, so there is nothing to retire.");
    const skipped = idle.map(([each]) => [each, { skipped: 'it has no Retirement' }] as const);
    return applyAll(run, new Map([...planned, ...skipped]), { isReversed: false });
  });
}
