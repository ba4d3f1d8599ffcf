import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { HttpClient } from '@actions/http-client';
import { formatMarkdown } from '../report/ci/markdown.ts';
import type { ResultDocument } from '../report/document.ts';
import * as github from './github.ts';
import type { Inputs } from './inputs.ts';

/** Writes the plan into its comment on the pull request, and returns the comment's address. */
export async function keepComment(inputs: Inputs, document: ResultDocument): Promise<string | undefined> {
  const pullRequest = github.currentPullRequest();
  if (pullRequest === undefined) return undefined;
  const client = github.githubClient(inputs.githubToken);
  const marker = markerOf(inputs);
  // The Markdown leaves 500 characters of GitHub's limit for the two other lines.
  const body = `${marker}\n${formatMarkdown(document)}\n${footerFor(pullRequest)}\n`;
  const existing = await findComment(client, pullRequest, marker);
  const written = existing
    ? await github.updateComment(client, existing, body)
    : await github.createComment(client, pullRequest, body);
  return written.html_url;
}

/**
 * Returns the hidden first line by which a plan's comment is found again. It is a digest, because a name could end an
 * HTML comment. Open pull requests have it stored, so a change to it would give each of them a second comment.
 */
function markerOf(inputs: Inputs): string {
  const { env, workingDirectory, project, context, namespace, release, cluster, selector, commentKey } = inputs;
  const place = env ? [posix.join(workingDirectory, project, '.'), env] : [context, namespace];
  const identity = JSON.stringify([place, release.toSorted(), cluster.toSorted(), selector, commentKey]);
  return `<!-- davit plan ${createHash('sha256').update(identity).digest('hex').slice(0, 16)} -->`;
}

/** Names the commit, since nothing else in an edited comment shows whether it is about the latest push. */
function footerFor({ head }: github.PullRequest): string {
  const { GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID } = process.env;
  const run = `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}`;
  return `<sub>Planned${head ? ` for ${head.sha}` : ''} by [this run](${run}).</sub>`;
}

/** Anyone can copy a marker into a comment, and could edit the plan there afterwards. So the author must match too. */
async function findComment(
  client: HttpClient,
  pullRequest: github.PullRequest,
  marker: string,
): Promise<github.Comment | undefined> {
  const login = await github.ownLogin(client);
  const isOwn = ({ user }: github.Comment): boolean =>
    login === undefined ? user?.type === 'Bot' : user?.login === login || user?.login === `${login}[bot]`;
  for await (const comment of github.commentsOf(client, pullRequest))
    if (comment.body?.startsWith(marker) && isOwn(comment)) return comment;
  return undefined;
}
