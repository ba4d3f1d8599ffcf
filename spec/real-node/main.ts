// Runs a command, or else a shell, beside a real node. Installing needs the network, so it precedes the namespace.
import { nodeArgumentsFor } from '../sandbox/supervisor.ts';
import { runInForeground } from './child.ts';
import { locateParts } from './parts.ts';
import { thisHost, unmetRequirements } from './requirements.ts';

const unmet = unmetRequirements(thisHost());
if (unmet.length > 0) {
  console.error(["The real node can't run here. See docs/real-node.md.", ...unmet].join('\n  '));
  process.exit(1);
}
await locateParts();

const command = process.argv.length > 2 ? process.argv.slice(2) : [process.env.SHELL ?? 'sh'];
const isolated = [process.execPath, ...nodeArgumentsFor(new URL('isolated.ts', import.meta.url)), ...command];
// A namespace without a name goes when its last process does, so none is ever left behind.
process.exitCode = await runInForeground(['unshare', '--net', '--', ...isolated]);
