// The script of action.yml. Node runs it from the source, and it is no part of the package or the CLI.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as core from '@actions/core';
import { messageOf } from '../errors.ts';
import { formatJson, type ResultDocument } from '../report/document.ts';
import { printOutput } from '../report/output.ts';
import { sanitize } from '../report/sanitize.ts';
import { keepComment } from './comment.ts';
import { isForbidden } from './github.ts';
import { type Inputs, readInputs } from './inputs.ts';
import { failureDocument, outputsOf, parseDocument } from './result.ts';
import { runDavit } from './run-davit.ts';

try {
  await runAction(readInputs());
} catch (error) {
  setOutputs({ status: 'failed', 'exit-code': '1' });
  core.setFailed(sanitize(messageOf(error)));
}

async function runAction(inputs: Inputs): Promise<void> {
  const folder = mkdtempSync(join(process.env.RUNNER_TEMP ?? tmpdir(), 'davit-'));
  const { stdout, exitCode, signal } = await runDavit(inputs, folder);
  let document = parseDocument(stdout);
  if (document === undefined) {
    const message = `davit ended with ${signal ?? `exit code ${exitCode}`}, and printed no result.`;
    core.error(message);
    document = failureDocument(inputs.command, message);
  }
  const resultFile = join(folder, 'result.json');
  writeFileSync(resultFile, formatJson(document));
  setOutputs({ ...outputsOf(document), 'result-file': resultFile });
  process.exitCode = document.exitCode;
  await printOutput(document, undefined, process.stdout);
  if (inputs.command === 'plan' && inputs.comment) await comment(inputs, document);
}

/** A plan that failed is posted too, or else the comment would go on showing the plan of an earlier push. */
async function comment(inputs: Inputs, document: ResultDocument): Promise<void> {
  try {
    setOutputs({ 'comment-url': (await keepComment(inputs, document)) ?? '' });
  } catch (error) {
    if (isForbidden(error)) {
      core.warning(
        "The token may not comment on the pull request, so the plan is only in this job's summary. " +
          'That is normal for a fork. Otherwise, give the job the permission pull-requests: write.',
      );
    } else {
      core.error(`The comment could not be written, and may show an older plan: ${sanitize(messageOf(error))}`);
      // 2 would tell the workflow that all went well, and that there are changes.
      if (document.status === 'succeeded') process.exitCode = 1;
    }
  }
}

function setOutputs(outputs: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(outputs)) core.setOutput(name, value);
}
