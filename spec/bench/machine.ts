import { availableParallelism, cpus, totalmem } from 'node:os';
import { locatePrograms } from '../sandbox/programs/locate.ts';
import { timeCommand } from './timing.ts';

export async function describeMachine(): Promise<string> {
  const programs = await locatePrograms({ env: process.env });
  const { stdout: kubernetes } = await timeCommand([programs['kube-apiserver'], '--version']);
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, ${process.platform} ${process.arch}`;
  return `${machine}; Node ${process.version}; ${kubernetes.trim()} with simulated nodes. Medians.`;
}
