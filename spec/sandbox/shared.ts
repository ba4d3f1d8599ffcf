import { type Sandbox, startSandbox } from './index.ts';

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
