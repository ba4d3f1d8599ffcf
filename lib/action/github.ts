import { readFileSync } from 'node:fs';
import { HttpClient, HttpClientError } from '@actions/http-client';

// Octokit would add 40 MB to the install of every job, for four requests. This client follows a runner's proxy too.

export interface PullRequest {
  readonly number: number;
  readonly head?: { readonly sha: string };
}

export interface Comment {
  readonly id: number;
  readonly body?: string;
  readonly html_url: string;
  readonly user: { readonly login: string; readonly type: string } | null;
}

const PAGE_SIZE = 100;
const TIMEOUT_MS = 30_000;

/** Returns the pull request that the workflow runs for, if there is one. */
export function currentPullRequest(): PullRequest | undefined {
  const event = JSON.parse(readFileSync(process.env.GITHUB_EVENT_PATH ?? '', 'utf8')) as {
    pull_request?: PullRequest;
    issue?: PullRequest & { pull_request?: object };
  };
  // The event for a comment on a pull request calls it an issue.
  return event.pull_request ?? (event.issue?.pull_request ? event.issue : undefined);
}

export function githubClient(token: string): HttpClient {
  const headers = { authorization: `Bearer ${token}` };
  // Only reads are retried, since a repeated POST could make a second comment.
  return new HttpClient('davit', [], { headers, socketTimeout: TIMEOUT_MS, allowRetries: true, maxRetries: 3 });
}

/** Returns whose token this is, if GitHub says. The REST API's /user refuses a workflow's token and an app's. */
export async function ownLogin(client: HttpClient): Promise<string | undefined> {
  const query = { query: 'query { viewer { login } }' };
  const response = await client
    .postJson<{ data?: { viewer?: { login: string } } }>(process.env.GITHUB_GRAPHQL_URL ?? '', query)
    .catch(() => undefined);
  return response?.result?.data?.viewer?.login;
}

/** Yields the comments from the oldest on, and reads no more pages than the caller needs. */
export async function* commentsOf(client: HttpClient, { number }: PullRequest): AsyncGenerator<Comment> {
  for (let page = 1; ; page++) {
    const url = issuesUrl(`${number}/comments?per_page=${PAGE_SIZE}&page=${page}`);
    const response = await client.getJson<Comment[]>(url);
    yield* resultOf(response);
    if (!String(response.headers.link).includes('rel="next"')) return;
  }
}

export async function createComment(client: HttpClient, { number }: PullRequest, body: string): Promise<Comment> {
  return resultOf(await client.postJson<Comment>(issuesUrl(`${number}/comments`), { body }));
}

export async function updateComment(client: HttpClient, { id }: Comment, body: string): Promise<Comment> {
  return resultOf(await client.patchJson<Comment>(issuesUrl(`comments/${id}`), { body }));
}

/** Checks whether GitHub has refused a request for the token's permissions. It uses 403 for rate limits too. */
export function isForbidden(error: unknown): boolean {
  return error instanceof HttpClientError && error.statusCode === 403 && !/rate limit/i.test(error.message);
}

function issuesUrl(path: string): string {
  return `${process.env.GITHUB_API_URL}/repos/${process.env.GITHUB_REPOSITORY}/issues/${path}`;
}

/** The client throws for every other error status, but gives no result for a 404. */
function resultOf<Result>({ statusCode, result }: { statusCode: number; result: Result | null }): Result {
  if (result === null) throw new Error(`GitHub answered with the status ${statusCode}, and no result.`);
  return result;
}
