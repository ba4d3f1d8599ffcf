import { expect } from 'chai';
import { load } from 'js-yaml';
import { ROOT } from '../../support/cli.ts';
import { configMap, namespace } from '../../support/objects.ts';
import { asYaml, eachOnNewStage, newStage, type Stage } from '../../support/stage.ts';
import { example } from '../manual.ts';
import { kubeconfigOf, projectWith } from '../project.ts';

const page = 'docs/ci.md';

/** Compares types as JSON: it ignores `undefined` and `readonly`, and treats optional fields as required. */
const COMPARISON = `
  import type { ResultDocument as Exported } from 'davit';
  type Plain<T> = T extends object ? { -readonly [Key in keyof Required<T>]: Plain<Exclude<T[Key], undefined>> } : T;
  export const hasNoMore = (exported: Plain<Exported>): Plain<ResultDocument> => exported;
  export const hasNoLess = (documented: Plain<ResultDocument>): Plain<Exported> => documented;`;

const SHA = '0123abc';
const APP = { 'config/deploy/app.yaml': asYaml([configMap('settings')]) };
/** A stub that prints the Markdown file that it is asked to post. */
const POSTER = 'for word; do case $word in *.md) cat "${word#body@}" ;; esac; done';
const STAND_INS = { 'bin/npm': 'test "$*" = ci', 'bin/gh': POSTER, 'bin/curl': POSTER };

/** Runs the shell lines of a workflow's only job, and returns their output. */
async function runOnGithub(stage, workflow, { number, action = 'opened' }) {
  const project = projectWith({ ...STAND_INS, ...APP }, stage);
  const context = { 'github.event.number': number, 'github.token': 'token' };
  const valueOf = (_, name) => (name.startsWith('secrets.') ? kubeconfigOf(stage) : context[name]);
  const isSkipped = (step) => step.if === `github.event.action ${action === 'closed' ? '!=' : '=='} 'closed'`;

  const [{ env, steps }] = Object.values(load(workflow).jobs);
  let printed = '';
  for (const step of steps.filter((each) => each.run && !isSkipped(each))) {
    expect(step.run, 'an expression in a shell line invites injection').not.to.include('${{');
    const variables = Object.entries({ GITHUB_ACTIONS: 'true', GITHUB_SHA: SHA, ...env, ...step.env });
    const evaluated = variables.map(([name, text]: [string, string]) => [name, text.replace(/\${{ (\S+) }}/, valueOf)]);
    printed += (await project.run(step.run, Object.fromEntries(evaluated))).stdout;
  }
  return printed;
}

async function runOnGitlab(stage, pipeline, { number, job }) {
  const jobs = load(pipeline);
  const lines = [jobs.default.before_script, jobs[job].script, jobs[job].after_script ?? []].flat();
  const variables = {
    ...Object.fromEntries(['PLAN', 'PRODUCTION', 'STAGING'].map((name) => [`${name}_KUBECONFIG`, 'kubeconfig'])),
    KUBECONFIG: '/dev/null',
    COMMENT_TOKEN: 'token',
    CI_API_V4_URL: 'api',
    CI_PROJECT_ID: '1',
    CI_MERGE_REQUEST_IID: number,
    CI_COMMIT_SHA: SHA,
  };
  return (await projectWith({ ...STAND_INS, ...APP }, stage).run(lines.join('\n'), variables)).stdout;
}

async function expectToWork(stage, number, runJob) {
  expect(await runJob('plan'), 'the comment').to.include('**Plan: 1 to create**');
  await runJob('deploy');
  expect(JSON.parse((await stage.record()).data.lastDeploy).sha).to.equal(SHA);

  await runJob('preview');
  expect(await stage.exists(configMap('settings', { metadata: { namespace: `preview-${number}` } }))).to.equal(true);
  await runJob('stop-preview');
  expect(await stage.exists(namespace(`preview-${number}`))).to.equal(false);
}

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  const [command, shape] = [example(page, '--output json'), example(page, 'type ResultDocument')];
  it('shows the type that the package exports, and a real document matches it', async () => {
    const project = projectWith(APP, stage);
    await project.run(command());
    const source = `${shape()}${COMPARISON}\nexport const real: ResultDocument = ${project.read('plan.json')};`;
    const tsc = `"${ROOT}node_modules/.bin/tsc" --noEmit --strict --skipLibCheck --module nodenext shape.ts`;
    expect(await projectWith({ 'shape.ts': source }).begin(tsc)).to.include({ stdout: '', code: 0 });
  });

  const [plan, deploy, preview] = ['Plan', 'Deploy', 'Preview'].map((name) => example(page, `name: ${name}\n`));
  const pipeline = example(page, 'before_script');
  // Both pipelines run concurrently, since deleting a namespace takes 5 s.
  it('has pipelines for GitHub Actions and GitLab that plan, deploy, and make and remove a preview', async () => {
    const other = await newStage();
    const workflows = { plan, deploy, preview, 'stop-preview': preview };
    const actions = { 'stop-preview': 'closed' };
    await Promise.all([
      expectToWork(stage, 7, (job) => runOnGithub(stage, workflows[job](), { number: 7, action: actions[job] })),
      expectToWork(other, 8, (job) => runOnGitlab(other, pipeline(), { number: 8, job })),
    ]);
  });
});
