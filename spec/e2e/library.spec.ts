import { expect } from 'chai';
import { deploy, prune, status } from '../../lib/index.ts';
import { start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { configMap } from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe('the built library', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  it('renders, deploys and prunes without printing, and lets the process exit', async () => {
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
      revision: 2,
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

describe('the library, called without type checking', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  beforeEach(() => stage.deployed([configMap('a'), configMap('old')]));
  const place = () => ({ namespace: stage.namespace, context: 'sandbox', kubeconfig: stage.kubeconfig });
  const options = (more) => ({ ...place(), filenames: [inputOf([configMap('a'), configMap('new')])[1]], ...more });

  for (const [what, call, message] of [
    ['a dry run', () => prune(options({ dryRun: true })), 'Call plan, planPrune'],
    ['an unknown option', () => deploy(options({ noPrune: true })), 'no option noPrune'],
    ['a switch as text', () => deploy(options({ prune: 'false' })), 'prune must be true or false'],
    ['a teardown as text', () => prune(options({ all: 'false' })), 'all must be true or false'],
    ["another function's option", () => prune(options({ prune: false })), 'belongs to other functions: deploy'],
    ['a list with a wrong item', () => deploy(options({ allowDelete: [5] })), 'allowDelete must be a list of strings'],
    ['a missing option', () => deploy(options({ namespace: undefined })), 'namespace is required'],
    ['no options at all', () => status(), 'must be given as one object'],
    ['an answer that is only truthy', () => deploy(options({ confirm: () => 'no' })), 'not confirmed'],
  ] as const) {
    it(`writes nothing for ${what}`, async () => {
      expect(await stage.writesDuring(async () => expect(await call().catch(String)).to.include(message))).to.eql([]);
    });
  }

  it('can be aborted while it waits for confirmation', async () => {
    const stop = new AbortController();
    const confirm = () => new Promise(() => stop.abort(new Error('enough')));
    expect(await deploy(options({ confirm, signal: stop.signal })).catch(String)).to.equal('Error: enough');
  });

  it('records a deploy as failed when its listener throws', async () => {
    const onEvent = ({ type }) => expect(type).not.to.equal('written');
    expect(await deploy(options({ onEvent })).catch(String)).to.include('written');
    expect(await status(place())).to.nested.include({ 'lastDeploy.status': 'failed', lock: undefined });
  });
});
