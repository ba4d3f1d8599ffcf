import { expect } from 'chai';
import { configMap, deployment } from '../../support/objects.ts';
import { asYaml, eachOnNewStage, type Stage } from '../../support/stage.ts';
import { example } from '../manual.ts';
import { projectWith } from '../project.ts';

const page = 'docs/reference/history.md';

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  const [badDay, part, approved] = ['davit history', '--only', '--out'].map((fragment) => example(page, fragment));
  it('ships an approved plan, then a part, and goes back', async () => {
    const version = (key) => ({
      'config/deploy/app.yaml': asYaml([
        deployment('web'),
        ...['web', 'other'].map((name) => configMap(name, { data: { key } })),
      ]),
    });
    const values = async () => [
      (await stage.get(configMap('web'))).data.key,
      (await stage.get(configMap('other'))).data.key,
    ];

    await projectWith(version('one'), stage).run(approved(), { SHA: 'abc' });
    await projectWith(version('two'), stage).run(part());
    expect(await values()).to.eql(['two', 'one']);
    const { stdout } = await projectWith({}, stage).run(badDay());
    expect(await values()).to.eql(['one', 'one']);
    expect(stdout).to.match(new RegExp(`^${stage.namespace} +default +3 `, 'm'));
  });
});
