import { type Sandbox, startSandbox } from './index.ts';

// Mocha may load this file twice, through require and through import, and both copies must share one sandbox.
const shared = globalThis as { davitSandbox?: Promise<Sandbox> };

export function sharedSandbox(): Promise<Sandbox> {
  return (shared.davitSandbox ??= startSandbox());
}

export async function mochaGlobalTeardown(): Promise<void> {
  // A failed start has already failed the specs that asked for it.
  const sandbox = await shared.davitSandbox?.catch(() => undefined);
  shared.davitSandbox = undefined;
  await sandbox?.stop();
}
