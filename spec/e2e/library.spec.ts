import { expect } from 'chai';
import { start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('the built library', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  it('renders, deploys and prunes in silence, and lets the process end', async () => {
    const folder = folderWith({
      'maps.yaml.hbs':
        '{{#each names}}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{this}}\n{{/each}}\n',
    });
    const target = {
      namespace: stage.namespace,
      context: 'sandbox',
      kubeconfig: stage.kubeconfig,
      filenames: [folder],
    };
    const program = `
      import { deploy, GuardError, prune, render, version } from 'davit';
      const options = (...names) => ({ ...${JSON.stringify(target)}, bindings: [{ names }] });
      const events = [];
      const rendered = await render(options('a'));
      const deployed = await deploy({ ...options('a', 'b'), onEvent: ({ type }) => events.push(type) });
      const pruned = await prune(options('a'));
      const refused = await deploy(options('z')).catch((error) => error instanceof GuardError);
      console.log(JSON.stringify({ rendered, deployed, pruned, refused, events, version: version() }));`;
    const result = await start(process.execPath, ['--input-type=module', '--eval', program]);
    expect(exited(0, result)).to.equal('');

    const { rendered, deployed, pruned, refused, events, version } = JSON.parse(result.stdout);
    const id = { group: '', kind: 'ConfigMap', namespace: stage.namespace, name: 'b' };
    expect(rendered.objects).to.eql([{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }]);
    expect(deployed.objects[1]).to.deep.include({ id, action: 'create', written: true, verdict: 'ready' });
    expect(pruned).to.eql({
      status: 'succeeded',
      objects: [],
      removals: [{ id, fate: 'pruned', detail: '' }],
      problems: [],
    });
    expect(refused).to.equal(true);
    expect([...new Set(events)]).to.eql([
      'stage',
      'connected',
      'namespace',
      'planned',
      'phase',
      'written',
      'verdict',
      'finished',
    ]);
    expect(version).to.match(/^\d+\.\d+\.\d+$/);
  });
});
