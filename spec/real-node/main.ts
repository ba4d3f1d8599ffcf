// Runs a command, or else a shell, with a real node available. Installing needs the network, so it happens before the
// network namespace is entered.
import { join } from 'node:path';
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
const isolated = [process.execPath, join(import.meta.dirname, 'isolated.ts'), ...command];
// An unnamed network namespace is removed when its last process exits, so none is ever left behind.
process.exitCode = await runInForeground(['unshare', '--net', '--', ...isolated]);
