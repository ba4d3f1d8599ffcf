import { appendFileSync, existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { formatProblem, messageOf, type Problem, problemAt } from '../../errors.ts';
import type { DavitEvent } from '../../events.ts';
import { withForwardSlashes } from '../../util/platform.ts';
import { describerFor, type Invocation, type Reporter, type Result } from '../document.ts';
import { failuresAmong } from '../failures.ts';
import { type Line, phaseHeading, waveHeading } from '../lines.ts';
import { sanitize } from '../sanitize.ts';
import { otherFailures } from '../summary.ts';
import { formatMarkdown } from './markdown.ts';

// https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-commands

/**
 * Opens the GitHub Actions reporter. It folds each phase's lines, annotates each error, and writes the step summary.
 */
export function openGithub(print: (line: Line) => void): Reporter {
  const command = (text: string): void => print({ level: 'error', isCommand: true, text });
  let isGroupOpen = false;
  const group = (title: string | undefined): void => {
    if (isGroupOpen) command('::endgroup::');
    isGroupOpen = title !== undefined;
    if (isGroupOpen) command(`::group::${title}`);
  };
  return {
    onEvent(event) {
      const title = groupTitleOf(event);
      if (title !== undefined || (event.type === 'finished' && !event.target)) group(title);
    },
    close(document, problems) {
      group(undefined);
      for (const problem of [...problems, ...failuresIn(document)]) command(annotation(problem));
      const summary = process.env.GITHUB_STEP_SUMMARY;
      try {
        if (summary && (document.context !== '' || (document.environment && document.command !== 'render')))
          appendFileSync(summary, formatMarkdown(document));
      } catch (error) {
        print({ level: 'warn', text: `Could not write the step summary: ${messageOf(error)}` });
      }
    },
  };
}

function groupTitleOf(event: DavitEvent): string | undefined {
  // The targets of a wave run side by side, and groups can't overlap.
  if (event.target) return undefined;
  if (event.type === 'wave') return waveHeading(event);
  if (event.type === 'phase') return phaseHeading(event.phase);
  if (event.type === 'stage' && event.stage === 'rollback') return 'Rolling back';
  return event.type === 'pruning' ? 'Pruning' : undefined;
}

function failuresIn(document: Result & Pick<Invocation, 'namespace'>): Problem[] {
  const { outcome, environment } = document;
  if (environment) {
    const ofTargets = environment.targets.flatMap(({ target: { name, namespace }, ...result }) =>
      (result.error ? [result.error] : failuresIn({ namespace, outcome: result.outcome })).map((problem) => ({
        ...problem,
        message: `[${name}] ${problem.message}`,
      })),
    );
    return [...environment.problems.map((message) => ({ message })), ...ofTargets];
  }
  if (outcome === undefined) return [];
  const describe = describerFor(document);
  const failures = failuresAmong(outcome.objects, describe).map(({ summary, details, results: [{ source }] }) =>
    problemAt(source, [summary, ...details].join('\n')),
  );
  return failures.length > 0 ? failures : otherFailures(outcome, describe).map((message) => ({ message }));
}

function annotation(problem: Problem): string {
  const { file: path, line, message } = problem;
  const escape = (text: string, special: RegExp): string =>
    text
      .split('\n')
      .map(sanitize)
      .join('\n')
      .replaceAll(special, (character) => encodeURIComponent(character));
  const isFile = path !== undefined && line !== undefined && existsSync(path);
  if (!isFile) return `::error::${escape(formatProblem(problem), /[%\n]/g)}`;
  const file = withForwardSlashes(relative(process.env.GITHUB_WORKSPACE ?? '.', resolve(path)));
  return `::error file=${escape(file, /[%\n:,]/g)},line=${line}::${escape(message, /[%\n]/g)}`;
}
