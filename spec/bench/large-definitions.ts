import type { Sandbox } from '../sandbox/index.ts';
import { folderWith } from '../support/files.ts';
import { widgetCrd } from '../support/objects.ts';
import { comparisonTables } from './comparison.ts';
import type { Options } from './options.ts';
import { newPlace } from './place.ts';
import type { Table } from './table.ts';
import { davitAt, type Tool } from './tools.ts';
import { compare, warmUp } from './trial.ts';
import type { Manifest } from './workload.ts';

const DEFINITIONS = 4;
const BYTES_EACH = 1e6;

const TOOLS: Tool[] = [
  { name: 'davit', commands: (place, files) => [davitAt(place, 'deploy', '--cluster-wide', '-f', folderWith(files))] },
  {
    name: 'kubectl',
    commands: ({ sandbox, namespace }, files) => [
      [sandbox.kubectl, '-n', namespace, 'apply', '--server-side', '-f', folderWith(files)],
      // The equivalent of `rollout status` for CRDs. `--all` is safe, because the sandbox has no others.
      [sandbox.kubectl, 'wait', '--for=condition=Established', 'customresourcedefinitions', '--all'],
    ],
  },
];

/** Times davit and kubectl on a release of CRDs as large as those of the big operators. */
export async function measureLargeDefinitions({ runsOf, shrunk }: Options, sandbox: Sandbox): Promise<Table[]> {
  console.error('  large CRDs');
  const manifests = Array.from({ length: DEFINITIONS }, (_, index) => definition(index, shrunk(BYTES_EACH)));
  const scenarios = ['first deploy', 'no change'].map((name) => ({ name, manifests }));
  const place = await newPlace(sandbox);
  for (const tool of TOOLS) await warmUp(tool, place, [widgetCrd('small.example.test')]);
  const runs = runsOf(1);
  const comparisons = await compare(
    TOOLS.map((tool) => ({ name: tool.name, tool, place, scenarios })),
    runs,
  );
  const title = `${DEFINITIONS} CRDs, ${(JSON.stringify(manifests).length / 1e6).toFixed(1)} MB of JSON`;
  const rows = comparisons.map((comparison) => ({ ...comparison, setting: [], runs }));
  return comparisonTables(
    title,
    [],
    TOOLS.map(({ name }) => name),
    rows,
  );
}

function definition(index: number, bytes: number): Manifest {
  const sections = Math.ceil(bytes / JSON.stringify(section(0)).length);
  return widgetCrd(`large-${index}.example.test`, { spec: objectOf(sections, 'section', section) });
}

// Real schemas are mostly descriptions, a few lines to a field.
function section(number: number) {
  return objectOf(20, 'field', (field) => ({
    type: 'string',
    description: `Field ${field} of section ${number} says how the operator is to run the workload. `.repeat(4).trim(),
  }));
}

function objectOf(amount: number, prefix: string, schemaOf: (index: number) => object) {
  const properties = Array.from({ length: amount }, (_, index) => [`${prefix}${index}`, schemaOf(index)]);
  return { type: 'object', properties: Object.fromEntries(properties) };
}
