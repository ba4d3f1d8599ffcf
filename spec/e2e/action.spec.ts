import { readdirSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { folderWith } from '../support/files.ts';
import { BOT, SHA, startAction, startGithub, TOKEN } from '../support/github.ts';
import { behaving, configMap, deployment, pods } from '../support/objects.ts';
import { asYaml, eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe('the GitHub Action', () => {
  let stage: Stage;
  let github;
  eachOnNewStage((fresh) => (stage = fresh));
  beforeEach(async () => (github = await startGithub()));
  afterEach(() => github.stop());

  function run(command, objects, inputs = {}, options = {}) {
    const kubeconfig = readFileSync(stage.kubeconfig, 'utf8');
    const release = { namespace: stage.namespace, context: 'sandbox', filenames: inputOf(objects)[1] };
    return startAction({ command, kubeconfig, ...release, ...inputs }, { github, ...options });
  }

  it("keeps one comment for each release, and finds it behind a page of other people's copies", async () => {
    const first = await run('plan', [configMap('a')]);
    exited(0, first);
    const [{ body }] = github.comments.splice(0);
    expect(body)
      .to.match(/^<!-- davit plan \w+ -->\n### davit plan[^]*ConfigMap\/a create/)
      .and.include(SHA);
    expect(first.stdout).to.include('ConfigMap/a');
    expect(first.outputs).to.include({ status: 'succeeded', 'exit-code': '0', 'has-changes': 'true' });

    for (let count = 0; count < 100; count++) github.add(body, { login: 'someone', type: 'User' });
    github.add(body, { login: 'other-app[bot]', type: 'Bot' });
    const own = github.add(body, BOT);
    const many = Array.from({ length: 80 }, (_, index) => configMap(`${index}`, { ['typo'.repeat(250)]: 1 }));
    const [failed, other] = await Promise.all([
      run('plan', many),
      run('plan', [configMap('b')], { release: 'jobs', args: '--exit-code' }),
    ]);
    exited(1, failed);
    expect(failed.outputs).to.include({ status: 'failed', 'has-changes': '', 'comment-url': own.html_url });
    expect(own.body).to.include('**Failed**').and.include('Cut to fit');
    exited(2, other);
    expect(github.comments.filter((comment) => comment.body !== body).map(({ id }) => id)).to.eql([102, 103]);
  });

  it('warns if the token may only read, and fails if GitHub does', async () => {
    const broken = Object.assign(await startGithub(), { refusal: 502, namesViewer: false });
    github.refusal = 403;
    const [fork, outage] = await Promise.all([
      run('plan', [configMap('a')]),
      run('plan', [configMap('a')], {}, { github: broken }),
    ]).finally(broken.stop);
    exited(0, fork);
    expect(fork.stdout).to.match(/^::warning::The token may not comment/m);
    expect(readFileSync(`${fork.temp}/summary`, 'utf8')).to.include('1 to create');
    exited(1, outage);
    expect(outage.stdout).to.match(/^::error::The comment could not be written/m);
    expect(outage.outputs).to.include({ status: 'succeeded' }).and.not.have.property('comment-url');
  });

  it('passes inputs as text, hides the token from templates, and releases the lock when it is cancelled', async () => {
    const text = `$(touch ran) \`touch ran\`; 'a' "b" --all`;
    const data = 'data:\n  text: {{text}}\n  token: {{default (env "INPUT_GITHUB_TOKEN") "unset"}}';
    const workspace = folderWith({
      'my app/a.yaml.hbs': `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n${data}\n`,
      'my app/web.yaml': asYaml([deployment('web', pods(behaving('never-ready')))]),
    });
    const inputs = { filenames: 'my app', bindings: JSON.stringify({ text }) };
    const running = run('deploy', [], inputs, { workspace });
    await running.printed('Deployment/web created');
    running.kill('SIGINT');
    const result = await running;
    expect(exited(1, result)).to.include('Stopped by SIGINT');
    expect((await stage.get(configMap('a'))).data).to.eql({ text, token: 'unset' });
    expect((await stage.record()).data).not.to.have.property('lock');
    expect(readdirSync(workspace)).to.eql(['my app']);
    expect(JSON.parse(readFileSync(result.outputs['result-file'], 'utf8'))).to.include({ status: 'failed' });
    expect(readdirSync(result.temp, { recursive: true }).join()).not.to.include('kubeconfig');
    expect(result.stdout + result.stderr).not.to.include(TOKEN);
  });
});
