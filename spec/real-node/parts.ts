import { locateKubelet, locatePrograms, type Programs } from '../sandbox/programs/locate.ts';
import { type GuestSystem, locateGuestSystem } from './guest/system.ts';

export type Parts = { programs: Programs; kubelet: string; system: GuestSystem };

/** Finds the real node's components, and installs any that are missing into the sandbox's cache. */
export async function locateParts(): Promise<Parts> {
  const { env } = process;
  const programs = await locatePrograms({ env });
  return { programs, kubelet: await locateKubelet(programs, { env }), system: await locateGuestSystem(env) };
}
