import { expect } from 'chai';
import { load } from 'js-yaml';
import { folderWith } from '../../support/files.ts';
import { ACTION, SHA, startAction, startGithub } from '../../support/github.ts';
import { configMap } from '../../support/objects.ts';
import { asYaml, eachOnNewStage, exited, newStage, type Stage } from '../../support/stage.ts';
import { codeIn, example, tableOf } from '../manual.ts';
import { kubeconfigOf } from '../project.ts';

const page = 'docs/github-action.md';

/**
 * Runs the workflow's step that has this command. The stage's namespace stands in for a preview's, and is not torn
 * down, because deleting a namespace takes 5 s.
 */
async function runStep(workflow, command, { stage, github }) {
  const project = {
    releases: { shop: { namespace: stage.namespace, filenames: ['config/deploy'] } },
    clusters: { production: {} },
    environments: { production: { waves: [['production']] } },
  };
  const workspace = folderWith({
    'davit.yaml': JSON.stringify(project),
    'config/deploy/app.yaml': asYaml([configMap('settings')]),
  });
  const [{ steps }] = Object.values(load(workflow()).jobs);
  const inputs = Object.entries(steps.find((step) => step.with.command === command).with).map(([name, value]) => [
    name,
    value
      .replace(/^\${{ secrets\.\w+ }}$/, kubeconfigOf(stage))
      .replace(/^preview-.*/, stage.namespace)
      .replace('--allow-delete Namespace', '--allow-delete'),
  ]);
  const result = await startAction(Object.fromEntries(inputs), { github, workspace });
  exited(0, result);
  return result.outputs;
}

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const [plan, deploy, preview] = ['Plan', 'Deploy', 'Preview'].map((name) => example(page, `name: ${name}\n`));

  async function planAndDeploy(place) {
    expect(await runStep(plan, 'plan', place)).to.include({ 'has-changes': 'true' });
    expect(await runStep(deploy, 'deploy', place)).to.include({ status: 'succeeded', 'has-changes': '' });
    expect(JSON.parse((await place.stage.record('shop')).data.lastDeploy).sha).to.equal(SHA);
  }

  async function previewAndTearDown(place) {
    expect(await runStep(preview, 'deploy', place)).to.include({ revision: '1' });
    expect(await place.stage.exists(configMap('settings'))).to.equal(true);
    await runStep(preview, 'teardown', place);
    expect(await place.stage.exists(configMap('settings'))).to.equal(false);
  }

  it('has workflows that plan, deploy, and make and remove a preview', async () => {
    const [github, other] = await Promise.all([startGithub(), newStage()]);
    await Promise.all([planAndDeploy({ stage, github }), previewAndTearDown({ stage: other, github })]).finally(
      github.stop,
    );
    expect(github.comments).to.have.length(1);
    expect(github.comments[0].body).to.include('### davit plan: `production`').and.include('ConfigMap/settings');
  });

  it('lists the inputs and outputs of action.yml', () => {
    const listed = (heading) => tableOf(page, heading).flatMap(([name]) => codeIn(name));
    expect(listed('Input')).to.eql(Object.keys(ACTION.inputs));
    expect(listed('Output')).to.eql(Object.keys(ACTION.outputs));
  });
});
