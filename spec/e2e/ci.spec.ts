import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { behaving, configMap, deployment, pods, secret } from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe('in CI', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const hostile = '::error::forged\n  ::set-output name=a::b\n##[error]forged \u001b[2J\u009b2J 100%\n```\n@everyone';
  const failing = deployment('web', pods(behaving('crash', { logs: `${hostile} hunter22` })));
  const isHarmless = (text) => !/^\s*::(error::forged|set-output)|##\[|[^\P{Cc}\t\n]|hunter22/mu.test(text);

  it('--output json prints one versioned document, on success and on every kind of failure', async () => {
    const documentOf = (code, result) => (exited(code, result), JSON.parse(result.stdout));
    const json = ['--output', 'json'];
    const base = { version: 1, namespace: stage.namespace, context: 'sandbox' };

    const planned = documentOf(2, await stage.plan([configMap('a')], ...json, '--exit-code'));
    expect(planned).to.include({ ...base, command: 'plan', status: 'succeeded', exitCode: 2 });
    expect(planned.plan.steps[0].action).to.equal('create');

    const failed = await stage.deploy([secret('db', { password: 'hunter22' }), failing], ...json, '--failure-grace=0s');
    expect(documentOf(1, failed).outcome.objects[1].diagnosis.causes[0].logs.lines).to.include('@everyone [redacted]');
    expect(failed.stdout + failed.stderr).to.satisfy(isHarmless);

    expect(documentOf(0, await stage.davit('status', json)).release.members).to.have.length(2);
    expect(documentOf(1, await stage.deploy([configMap('z')], ...json))).to.nested.include({
      status: 'failed',
      'error.type': 'GuardError',
    });
    expect(documentOf(1, await stage.davit('deploy', [...json, '--typo'])).error.type).to.equal('InputError');
  });

  it('--output markdown has the counts first, then the deletions, then folded diffs', async () => {
    await stage.deployed([
      configMap('a', { data: { key: `${hostile}\nold` } }),
      configMap('old'),
      secret('db', { password: 'hunter22' }),
    ]);
    const objects = [
      configMap('a', { data: { key: `new\n${hostile}\nold` } }),
      configMap('new'),
      secret('db', { password: 'hunter23' }),
    ];
    const markdown = await stage.planned(objects, '--output', 'markdown');
    expect(markdown).to.match(
      /^### davit plan: `spec-\d+` on `sandbox`\n\n\*\*Plan: 1 to create, 2 to update, 1 to prune\*\*\n\n#### ⚠️ Deletions\n\n- `ConfigMap\/old prune`/,
    );
    expect(markdown)
      .to.include('- `ConfigMap/a update`\n  <details>')
      .and.include('+ data.password: (hidden)')
      .and.satisfy(isHarmless);
  });

  it('GitHub Actions gets groups, an annotation on the template, and a summary', async () => {
    const [flag, folder] = inputOf([secret('db', { password: 'hunter22' }), failing]);
    const env = { GITHUB_ACTIONS: 'true', GITHUB_WORKSPACE: folder, GITHUB_STEP_SUMMARY: join(folder, 'summary.md') };
    const output = exited(1, await stage.davit('deploy', [flag, folder, '--failure-grace', '0s'], env));
    const commands = output.split('\n').filter((line) => line.startsWith('::'));
    expect(commands.slice(0, -1)).to.eql([
      '::group::Phase 20: configuration',
      '::endgroup::',
      '::group::Phase 50: workloads and services',
      '::endgroup::',
    ]);
    expect(commands.at(-1)).to.match(/^::error file=app.yaml,line=4::Deployment\/web failed: .*%0A.*100%25%0A/);
    expect(output.slice(output.lastIndexOf('::endgroup::'))).to.include('Failed in');
    expect(output).to.satisfy(isHarmless);
    expect(readFileSync(env.GITHUB_STEP_SUMMARY, 'utf8'))
      .to.include('What went wrong')
      .and.include('````text')
      .and.satisfy(isHarmless);
  });

  it('GitHub Actions gets an annotation for each error of the input', async () => {
    const input = inputOf(['a', 'b'].map((name) => configMap(name, { typo: 1 })));
    const output = exited(1, await stage.davit('plan', input, { GITHUB_ACTIONS: 'true', GITHUB_WORKSPACE: input[1] }));
    expect(output.match(/^::error .*?::ConfigMap\/./gm)).to.eql([
      '::error file=app.yaml,line=2::ConfigMap/a',
      '::error file=app.yaml,line=4::ConfigMap/b',
    ]);
  });

  it('GitHub Actions gets an annotation for a wrong command line', async () => {
    expect(exited(1, await stage.davit('status', ['--bogus'], { GITHUB_ACTIONS: 'true' }))).to.match(
      /^::error::.*--bogus/m,
    );
  });
});
