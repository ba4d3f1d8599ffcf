import { type Sandbox, startSandbox } from './index.ts';

// The specs are limited by CPU, and Go's programs need less of it if they collect garbage less often.
process.env.GOGC ??= '400';

let shared: Promise<Sandbox> | undefined;

export function sharedSandbox(): Promise<Sandbox> {
  return (shared ??= startSandbox());
}

export async function mochaGlobalTeardown(): Promise<void> {
  // A failed start has already failed the specs that asked for it.
  const sandbox = await shared?.catch(() => undefined);
  shared = undefined;
  await sandbox?.stop();
}
