import type { Command, Help, Option } from 'commander';

/** Each heading of the help, with the names that are listed under it. Both are in the order in which they are shown. */
type Groups = Readonly<Record<string, readonly string[]>>;

const COMMAND_GROUPS: Groups = {
  'Deploying:': ['plan', 'deploy', 'rollback', 'global-deploy'],
  'Inspecting:': ['status', 'history', 'list', 'render'],
  'Running tasks and restarting pods:': ['run', 'restart'],
  'Removing objects:': ['prune', 'retire'],
  'Setting up:': ['init', 'convert', 'completion', 'version', 'help'],
};

const EVERYDAY = 'Everyday options:';
const OTHERS = 'Other options:';

const FLAG_GROUPS: Groups = {
  [EVERYDAY]: [
    'filenames',
    'template',
    'env',
    'bindings',
    'current-sha',
    'all',
    'to',
    'revision',
    'every',
    'deployments',
    'statefulsets',
    'daemonsets',
    'command',
    'arguments',
    'env-vars',
    'create-namespace',
    'rollback-on-failure',
    'dry-run',
    'yes',
  ],
  'Choosing releases and objects:': [
    'release',
    'namespace',
    'cluster',
    'project',
    'only',
    'except',
    'selector',
    'selector-as-filter',
    'skip-crds',
  ],
  'Reading the input:': ['stdin', 'no-recursive', 'partials-dir'],
  'Waiting and verifying:': [
    'global-timeout',
    'failure-grace',
    'settle',
    'lock-timeout',
    'run-tests',
    'no-verify-result',
    'skip-plan-validation',
  ],
  'Pruning:': [
    'no-prune',
    'allow-delete',
    'allow-mass-prune',
    'allow-missing',
    'prune-first',
    'all-kinds',
    'run-delete-hooks',
  ],
  'What the release may manage:': ['cluster-wide', 'adopt', 'protected-namespaces'],
  'Saved plans:': ['out', 'plan'],
  "The release's record and history:": ['history-limit', 'record-labels', 'record-namespace'],
  'Output:': ['output', 'exit-code', 'verbose-log-prefix'],
  [OTHERS]: ['help'],
};

/** Makes the help list the commands, and each command's flags, by purpose. */
export function groupHelp(program: Command): void {
  for (const command of program.commands) command.configureHelp({ groupItems: groupFlags });
  // With their arguments, the commands would leave too little room for a description in 80 columns.
  program.configureHelp({ groupItems: groupCommands, subcommandTerm: (command) => command.name() });
}

const groupFlags: Help['groupItems'] = (_all, visible, headingOf) => {
  const groups = arrange(visible, FLAG_GROUPS, (item) =>
    'mandatory' in item && item.mandatory ? EVERYDAY : undefined,
  );
  // A few flags are easier to read as one list.
  return visible.length > 3 ? groups : Map.groupBy(visible, headingOf);
};

/** Commander calls this for the program's flags too, which stay as they are. */
const groupCommands: Help['groupItems'] = (_all, visible, headingOf) =>
  visible.some((item) => 'flags' in item) ? Map.groupBy(visible, headingOf) : arrange(visible, COMMAND_GROUPS);

/** Sorts the items into their groups. One that no group names is listed last, so the help never omits anything. */
function arrange<Item extends Command | Option>(
  items: readonly Item[],
  groups: Groups,
  overrideHeading: (item: Item) => string | undefined = () => undefined,
): Map<string, Item[]> {
  const order = Object.values(groups).flat();
  const arranged = new Map(Object.keys(groups).map((heading): [string, Item[]] => [heading, []]));
  for (const item of items.toSorted((a, b) => order.indexOf(a.name()) - order.indexOf(b.name()))) {
    const heading = overrideHeading(item) ?? Object.keys(groups).find((each) => groups[each]?.includes(item.name()));
    arranged.getOrInsert(heading ?? OTHERS, []).push(item);
  }
  return arranged;
}
