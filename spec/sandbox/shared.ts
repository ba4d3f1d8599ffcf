import { type Sandbox, startSandbox } from './index.ts';

let starting: Promise<Sandbox> | undefined;

export function sharedSandbox(): Promise<Sandbox> {
  return (starting ??= startSandbox());
}

export async function mochaGlobalTeardown(): Promise<void> {
  // A failed start has already failed the specs that asked for it.
  const sandbox = await starting?.catch(() => undefined);
  starting = undefined;
  await sandbox?.stop();
}
