// Stand-ins for GitHub: its API for comments, and the runner's handling of the action's script.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { load } from 'js-yaml';
import { listenOnLoopback } from '../sandbox/loopback.ts';
import { ROOT, start } from './cli.ts';
import { folderWith } from './files.ts';

export const ACTION = load(readFileSync(join(ROOT, 'action.yml'), 'utf8'));
export const TOKEN = 'token-for-comments';
export const SHA = '0123abc';
export const BOT = { login: 'github-actions[bot]', type: 'Bot' };
const MAX_COMMENT_LENGTH = 65_536;

type Answer = [status: number, body: unknown, headers?: object];

/** Starts an API that has the pull request 7 of acme/shop. Set `refusal` to a status to make it refuse writes. */
export async function startGithub() {
  const server = createServer((request, response) => void serve(request, response));
  const github = {
    url: `http://127.0.0.1:${await listenOnLoopback(server)}`,
    comments: [] as { id: number; body: string; user: object; html_url: string }[],
    refusal: undefined,
    namesViewer: true,
    add(body, user = BOT) {
      const id = github.comments.length + 1;
      github.comments.push({ id, body, user, html_url: `https://github.test/comments/${id}` });
      return github.comments.at(-1);
    },
    stop: () => server.close(),
  };

  async function serve(request, response) {
    const url = new URL(request.url, github.url);
    const body = await text(request);
    const isSignedIn = request.headers.authorization === `Bearer ${TOKEN}`;
    const [status, answer, headers] = isSignedIn ? respond(request.method, url, body) : [401, {}];
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(answer));
  }

  function respond(method, url, sent): Answer {
    const route = `${method} ${url.pathname}`;
    if (route === 'POST /graphql') return github.namesViewer ? [200, { data: { viewer: BOT } }] : [403, {}];
    if (route === 'GET /repos/acme/shop/issues/7/comments') return pageOfComments(url);
    if (github.refusal) return [github.refusal, { message: 'Refused' }];
    const { body } = JSON.parse(sent);
    if (body.length > MAX_COMMENT_LENGTH) return [422, { message: 'Body is too long' }];
    if (route === 'POST /repos/acme/shop/issues/7/comments') return [201, github.add(body)];
    const edited = github.comments.find(({ id }) => route === `PATCH /repos/acme/shop/issues/comments/${id}`);
    return edited ? [200, Object.assign(edited, { body })] : [404, { message: 'Not Found' }];
  }

  function pageOfComments(url): Answer {
    const [page, size] = [Number(url.searchParams.get('page') ?? 1), Number(url.searchParams.get('per_page') ?? 30)];
    url.searchParams.set('page', page + 1);
    const headers = github.comments.length > page * size ? { link: `<${url}>; rel="next"` } : {};
    return [200, github.comments.slice((page - 1) * size, page * size), headers];
  }

  return github;
}

/** Starts the action's step `davit` for a pull request, with these inputs. Its result has the step's outputs too. */
export function startAction(given, { github, workspace = folderWith({}), env = {} }) {
  const unknown = Object.keys(given).filter((name) => !(name in ACTION.inputs));
  if (unknown.length > 0) throw new Error(`The action has no input ${unknown.join(', ')}.`);
  const context = { '${{ github.sha }}': SHA, '${{ github.token }}': TOKEN };
  const inputOf = (_, name) => given[name] ?? context[ACTION.inputs[name].default] ?? ACTION.inputs[name].default ?? '';
  const evaluate = (expression) => expression.replace(/^\${{ inputs\.(\S+) }}$/, inputOf);

  const step = ACTION.runs.steps.find(({ id }) => id === 'davit');
  const event = JSON.stringify({ pull_request: { number: 7, head: { sha: SHA } } });
  const temp = folderWith({ event, output: '', summary: '' });
  const variables = {
    GITHUB_ACTIONS: 'true',
    GITHUB_ACTION_PATH: ROOT,
    GITHUB_API_URL: github.url,
    GITHUB_GRAPHQL_URL: `${github.url}/graphql`,
    GITHUB_SERVER_URL: 'https://github.test',
    GITHUB_REPOSITORY: 'acme/shop',
    GITHUB_RUN_ID: '1',
    GITHUB_EVENT_PATH: join(temp, 'event'),
    GITHUB_OUTPUT: join(temp, 'output'),
    GITHUB_STEP_SUMMARY: join(temp, 'summary'),
    RUNNER_TEMP: temp,
    ...Object.fromEntries(Object.entries(step.env).map(([name, value]) => [name, evaluate(value)])),
    ...env,
  };
  const folder = join(workspace, evaluate(step['working-directory']));
  const run = start('bash', ['-eo', 'pipefail', '-c', `cd "$0"\n${step.run}`, folder], { env: variables });
  const result = run.then((ended) => {
    const entries = readFileSync(variables.GITHUB_OUTPUT, 'utf8').matchAll(/^(\S+)<<(\S+)\n(.*)\n\2$/gm);
    return { ...ended, temp, outputs: Object.fromEntries([...entries].map(([, name, , value]) => [name, value])) };
  });
  return Object.assign(result, { kill: run.kill, printed: run.printed });
}
