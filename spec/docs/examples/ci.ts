import { expect } from 'chai';
import { load } from 'js-yaml';
import nacl from 'tweetnacl';
import { withToolsOnPath } from '../../support/charts.ts';
import { ROOT, start } from '../../support/cli.ts';
import { folderWith } from '../../support/files.ts';
import { configMap, container, deployment, namespace, pods, secret } from '../../support/objects.ts';
import { asYaml, eachOnNewStage, exited, newStage, type Stage } from '../../support/stage.ts';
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
/** Its Deployment becomes ready only if both of the encrypted Secrets exist. */
const envFrom = ['from-ejson', 'from-sops'].map((name) => ({ secretRef: { name } }));
const appWith = (key) => ({
  'config/deploy/app.yaml': asYaml([
    configMap('settings', { data: { key } }),
    deployment('web', pods(container({ envFrom }))),
  ]),
});
/** A stub that prints the Markdown file that it is asked to post. */
const POSTER = 'for word; do case $word in *.md) cat "${word#body@}" ;; esac; done';
const STAND_INS = { 'bin/npm': 'test "$*" = ci', 'bin/gh': POSTER, 'bin/curl': POSTER };

/** Encrypts a Secret with ejson and another with SOPS, under new keys. Both have `environment` in their password. */
async function encryptedSecrets(environment: string) {
  const password = `password-of-${environment}`;
  const [owner, sender, nonce] = [nacl.box.keyPair(), nacl.box.keyPair(), nacl.randomBytes(nacl.box.nonceLength)];
  const box = [sender.publicKey, nonce, nacl.box(Buffer.from(password), nonce, owner.publicKey, sender.secretKey)];
  const data = { password: `EJ[1:${box.map((part) => part.toBase64()).join(':')}]` };
  const ejson = {
    _public_key: owner.publicKey.toHex(),
    kubernetes_secrets: { 'from-ejson': { _type: 'Opaque', data } },
  };

  const { stdout: ageKey } = await start('age-keygen', []);
  const folder = folderWith({ 'plain.json': JSON.stringify(secret('from-sops', { password })) });
  const sops = await start('sops', ['encrypt', '--age', /age1\w+/.exec(ageKey)[0], `${folder}/plain.json`]);
  exited(0, sops);
  return {
    files: {
      [`config/secrets/${environment}/secrets.ejson`]: JSON.stringify(ejson),
      [`config/secrets/${environment}/login.json`]: sops.stdout,
    },
    ageKey,
    publicKey: owner.publicKey.toHex(),
    privateKey: owner.secretKey.toHex(),
  };
}

/** Runs the shell lines of a workflow's only job, and returns their output. */
async function runOnGithub(project, workflow, { number, action = 'opened', secrets }) {
  const context = { 'github.event.number': number, 'github.token': 'token' };
  const valueOf = (_, name) => context[name] ?? secrets[name.replace(/^(secrets|vars)\./, '')] ?? '';
  const isSkipped = (step) => step.if === `github.event.action ${action === 'closed' ? '!=' : '=='} 'closed'`;

  const [{ env, steps }] = Object.values(load(workflow).jobs);
  let printed = '';
  for (const step of steps.filter((each) => each.run && !isSkipped(each))) {
    expect(step.run, 'an expression in a shell line invites injection').not.to.include('${{');
    const variables = Object.entries({ GITHUB_ACTIONS: 'true', GITHUB_SHA: SHA, ...env, ...step.env });
    const evaluated = variables.map(([name, text]: [string, string]) => [name, text.replace(/\${{ (\S+) }}/, valueOf)]);
    printed += (await project.run(step.run, { TMPDIR: folderWith({}), ...Object.fromEntries(evaluated) })).stdout;
  }
  return printed;
}

async function runOnGitlab(project, pipeline, { number, job, secrets }) {
  const jobs = load(pipeline);
  const lines = [jobs.default.before_script, jobs[job].script, jobs[job].after_script ?? []].flat();
  const asVariable = ([name, value]) => [name, name.endsWith('_KUBECONFIG') ? `${folderWith({ value })}/value` : value];
  const variables = {
    ...Object.fromEntries(Object.entries(secrets).map(asVariable)),
    KUBECONFIG: '/dev/null',
    TMPDIR: folderWith({}),
    COMMENT_TOKEN: 'token',
    CI_API_V4_URL: 'api',
    CI_PROJECT_ID: '1',
    CI_MERGE_REQUEST_IID: number,
    CI_COMMIT_SHA: SHA,
  };
  return (await project.run(lines.join('\n'), variables)).stdout;
}

/** Runs each job in a new checkout, with only the CI secrets that the manual gives it. */
async function expectToWork(stage: Stage, number, runJob) {
  const [production, preview] = await Promise.all(['production', 'preview'].map(encryptedSecrets));
  await stage.create(secret('ejson-keys', { [production.publicKey]: production.privateKey }));
  const admin = kubeconfigOf(stage);
  await stage.signInWith('view');
  const run = (job, secrets, key = 'old') => {
    const files = { ...STAND_INS, ...appWith(key), ...production.files, ...preview.files };
    return runJob(projectWith(files, stage), { number, job, secrets });
  };
  const passwordsIn = (name) =>
    Promise.all(
      envFrom.map(async ({ secretRef }) => {
        const { data } = await stage.get(secret(secretRef.name, {}, { metadata: { namespace: name } }));
        return atob(data.password);
      }),
    );

  await run('deploy', { PRODUCTION_KUBECONFIG: admin, PRODUCTION_AGE_KEY: production.ageKey });
  expect(JSON.parse((await stage.record()).data.lastDeploy).sha).to.equal(SHA);
  expect(await passwordsIn(stage.namespace)).to.eql(['password-of-production', 'password-of-production']);

  const comment = await run('plan', { PLAN_KUBECONFIG: kubeconfigOf(stage) }, 'new');
  expect(comment).to.include('**Plan: 1 to update, 1 unchanged**');

  await run('preview', {
    STAGING_KUBECONFIG: admin,
    PREVIEW_AGE_KEY: preview.ageKey,
    PREVIEW_EJSON_KEY: preview.privateKey,
    PREVIEW_EJSON_PUBLIC_KEY: preview.publicKey,
  });
  expect(await passwordsIn(`preview-${number}`)).to.eql(['password-of-preview', 'password-of-preview']);

  await run('stop-preview', { STAGING_KUBECONFIG: admin });
  expect(await stage.exists(namespace(`preview-${number}`))).to.equal(false);
}

describe('docs/reference/output.md', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  const [command, shape] = ['--output json', 'type ResultDocument'].map((fragment) =>
    example('docs/reference/output.md', fragment),
  );
  it('shows the type that the package exports, and a real document matches it', async () => {
    const project = projectWith({ 'config/deploy/app.yaml': asYaml([configMap('settings')]) }, stage);
    await project.run(command());
    const source = `${shape()}${COMPARISON}\nexport const real: ResultDocument = ${project.read('plan.json')};`;
    const tsc = `"${ROOT}node_modules/.bin/tsc" --noEmit --strict --skipLibCheck --module nodenext shape.ts`;
    expect(await projectWith({ 'shape.ts': source }).begin(tsc)).to.include({ stdout: '', code: 0 });
  });
});

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  withToolsOnPath();

  const [plan, deploy, preview] = ['Plan', 'Deploy', 'Preview'].map((name) => example(page, `name: ${name}\n`));
  const pipeline = example(page, 'before_script');
  // Both pipelines run concurrently, since deleting a namespace takes 5 s.
  it('has pipelines for GitHub Actions and GitLab that deploy, plan, and make and remove a preview, with encrypted secrets', async () => {
    const other = await newStage();
    const workflows = { plan, deploy, preview, 'stop-preview': preview };
    const actions = { 'stop-preview': 'closed' };
    await Promise.all([
      expectToWork(stage, 7, (project, { job, ...run }) =>
        runOnGithub(project, workflows[job](), { ...run, action: actions[job] }),
      ),
      expectToWork(other, 8, (project, run) => runOnGitlab(project, pipeline(), run)),
    ]);
  });
});
