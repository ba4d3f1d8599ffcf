import { structuredPatch } from 'diff';
import type { FieldChange, Preview, PreviewedRemoval, PreviewedStep } from '../events.ts';
import { ambiguousKinds, type Describe, describerIn } from '../resource/identity.ts';
import { groupBy } from '../util/group-by.ts';
import { toJson } from '../util/json.ts';
import { formatCounts, hookCount, hooksHeading, phaseHeading } from './lines.ts';
import type { Row, Style } from './terminal/colors.ts';

const ACTIONS = {
  create: ['+', 'create', 'green'],
  update: ['~', 'update', 'yellow'],
  adopt: ['~', 'adopt', 'cyan'],
  recreate: ['±', 'delete and recreate', 'yellow'],
} as const;

const FATES = {
  prune: ['-', 'prune', 'red'],
  'let-go': ['=', 'let go', 'cyan'],
  retain: ['=', 'retain', 'yellow'],
  waiting: ['?', 'wait', 'yellow'],
  unknown: ['?', 'leave for now', 'yellow'],
} as const;

/** Finding the edits between two texts takes quadratic time. Beyond this many, only the texts' sizes are shown. */
const MAX_LINE_EDITS = 2000;

/** Formats a plan as text: the writes by phase, then the removals, then what could not be checked. */
export function previewRows(preview: Preview): Row[] {
  return [...previewSections(preview), [totals(preview), 'bold']];
}

export function previewSections(preview: Preview): Row[] {
  const describe = describerIn(preview.namespace, ambiguousKinds([...preview.steps, ...preview.removals]));
  const phases = groupBy(
    preview.steps.filter(({ action }) => action !== 'none').sort((a, b) => a.phase - b.phase),
    ({ phase, hook }) => (hook ? hooksHeading(hook) : phaseHeading(phase)),
  );
  return [
    ...[...phases].flatMap(([heading, steps]) =>
      section(
        heading,
        steps.flatMap((step) => stepRows(step, describe)),
      ),
    ),
    ...section(
      'Pruning',
      preview.removals.flatMap((removal) => removalRows(removal, describe)),
    ),
    ...section(
      'Not checked',
      preview.unchecked.map((text) => [`  ! ${text}`, 'yellow']),
    ),
  ];
}

function section(heading: string, rows: readonly Row[]): Row[] {
  return rows.length > 0 ? [[heading, 'bold'], ...rows, ['', 'dim']] : [];
}

export function stepPhrase({ id, action, note }: PreviewedStep, describe: Describe): string {
  return [describe(id), action !== 'none' && ACTIONS[action][1], note].filter(Boolean).join(' ');
}

export function removalPhrase({ id, fate, reason }: PreviewedRemoval, describe: Describe): string {
  const phrase = `${describe(id)} ${FATES[fate][1]}`;
  if (reason === '') return phrase;
  return fate === 'waiting' ? `${phrase} ${reason}, then prune` : `${phrase}: ${reason}`;
}

function stepRows(step: PreviewedStep, describe: Describe): Row[] {
  const { action, diff } = step;
  if (action === 'none') return [];
  const [sign, , style] = ACTIONS[action];
  return [[`  ${sign} ${stepPhrase(step, describe)}`, style], ...diff.flatMap(changeRows)];
}

function removalRows(removal: PreviewedRemoval, describe: Describe): Row[] {
  const [sign, , style] = FATES[removal.fate];
  return [[`  ${sign} ${removalPhrase(removal, describe)}`, style], ...removal.diff.flatMap(changeRows)];
}

function changeRows(change: FieldChange): Row[] {
  const style = (line: string): Style => (line.startsWith('+') ? 'green' : line.startsWith('-') ? 'red' : 'dim');
  // The leading bar keeps a line of untrusted text from being read as a CI system's command.
  return changeLines(change).map((line) => [`    | ${line}`, style(line)]);
}

/** Formats one changed field as diff lines. Each starts with `+`, `-` or a space. */
export function changeLines({ path, before, after }: FieldChange): string[] {
  const isText = [before, after].some((value) => typeof value === 'string' && value.trimEnd().includes('\n'));
  if (isText) return [`  ${path}:`, ...textDiff(before, after)];
  return [
    ...(before === undefined ? [] : [`- ${path}: ${shown(before)}`]),
    ...(after === undefined ? [] : [`+ ${path}: ${shown(after)}`]),
  ];
}

function textDiff(beforeValue: unknown, afterValue: unknown): string[] {
  const asText = (value: unknown = ''): string => (typeof value === 'string' ? value : toJson(value));
  const [before, after] = [asText(beforeValue), asText(afterValue)];
  const patch = structuredPatch('', '', before, after, '', '', { context: 2, maxEditLength: MAX_LINE_EDITS });
  if (patch === undefined) return [`- (${before.length} characters)`, `+ (${after.length} characters)`];
  const lines = patch.hunks.flatMap((hunk, index) => [...(index > 0 ? [' …'] : []), ...hunk.lines]);
  return lines.filter((line) => !line.startsWith('\\')).map((line) => `${line[0]}   ${line.slice(1)}`);
}

/** Formats a value for a diff. A string is quoted only if it could be mistaken for another type. */
function shown(value: unknown): string {
  const isPlain =
    typeof value === 'string' && /^[a-z/(][^\s]*$/i.test(value) && !['true', 'false', 'null'].includes(value);
  return isPlain ? value : toJson(value);
}

export function totals(preview: Preview): string {
  return `Plan: ${plannedCountsOf(preview)}`;
}

export function plannedCountsOf({ steps, removals }: Preview): string {
  const count = (action: string): number => steps.filter((step) => step.action === action && !step.hook).length;
  const withFate = (fate: string): number => removals.filter((removal) => removal.fate === fate).length;
  const counts = formatCounts([
    ...Object.keys(ACTIONS).map((action) => [count(action), `to ${action}`] as const),
    ...['prune', 'let-go', 'retain'].map((fate) => [withFate(fate), `to ${fate.replace('-', ' ')}`] as const),
    [withFate('waiting'), 'waiting'],
    [count('none'), 'unchanged'],
    hookCount(steps.filter(({ hook }) => hook).length, 'to run'),
  ]);
  return counts || 'nothing to do';
}
