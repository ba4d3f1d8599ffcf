import { expect } from 'chai';
import { mergeDeep } from '../../lib/resource/object.ts';
import { eventually } from '../sandbox/eventually.ts';
import { sharedSandbox } from '../sandbox/shared.ts';
import { start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  configMap,
  container,
  deployment,
  namespace,
  object,
  pods,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

const kept = annotated({ 'davit.dev/keep': 'true' });
const ignored = annotated({ 'davit.dev/ignore-changes': 'true' });

describe('moving an operator', () => {
  let stage: Stage;
  let helmPath: string;
  eachOnNewStage((fresh) => (stage = fresh));
  before(async function () {
    this.timeout(600_000);
    helmPath = await (await sharedSandbox()).helm();
  });

  const home = () => `${stage.namespace}-operator`;
  const atHome = () => ({ metadata: { namespace: home() } });

  function operator(image = 'operator:1') {
    const spec = { serviceAccountName: 'operator' };
    const settings = container({ image, envFrom: [{ configMapRef: { name: 'settings' } }] });
    return {
      space: namespace(home()),
      crd: widgetCrd(stage.group),
      account: object('v1', 'ServiceAccount', 'operator', atHome()),
      settings: configMap('settings', atHome()),
      controller: deployment('operator', atHome(), { spec: { replicas: 2 } }, pods(settings), pods({ spec })),
    };
  }

  /** The operator's objects as they appear in davit's templates. */
  function templates(image?: string) {
    const { space, crd, account, settings, controller } = operator(image);
    return [mergeDeep(space, kept), mergeDeep(crd, kept), account, mergeDeep(settings, ignored), controller];
  }

  /**
   * A chart has its CRDs either in its templates, where Helm deletes them, or in `crds/`, where Helm never labels them.
   */
  function chart(crdFolder: 'templates' | 'crds', image?: string) {
    const { crd, ...rest } = operator(image);
    const files = Object.entries(rest).map(([name, body]) => [`templates/${name}.yaml`, JSON.stringify(body)]);
    return folderWith({
      'Chart.yaml': 'apiVersion: v2\nname: operator\nversion: 1.0.0\n',
      [`${crdFolder}/crd.yaml`]: JSON.stringify(crd),
      ...Object.fromEntries(files),
    });
  }

  async function helm(...args: string[]) {
    const result = await start(helmPath, [...args, '--namespace', stage.namespace]);
    exited(0, result);
    return result.stdout;
  }

  /** Custom resources that neither tool manages. Deleting their CRD or their Namespace would delete them. */
  const production = () => [widget(stage.group, 'orders'), widget(stage.group, 'billing', {}, atHome())];
  const createProduction = () => Promise.all(production().map((item) => eventually(() => stage.create(item))));

  async function uids() {
    const all = await Promise.all([...Object.values(operator()), ...production()].map(stage.get));
    expect(all.filter(({ metadata }) => metadata.deletionTimestamp)).to.eql([]);
    return Object.fromEntries(all.map(({ kind, metadata }) => [`${kind}/${metadata.name}`, metadata.uid]));
  }

  const livePods = async () => (await stage.sandbox.request('GET', `/api/v1/namespaces/${home()}/pods`)).body.items;

  const runsImage = (image: string) =>
    eventually(async () =>
      expect((await livePods()).map(({ spec, status }) => `${status.phase} ${spec.containers[0].image}`)).to.eql([
        `Running ${image}`,
        `Running ${image}`,
      ]),
    );

  /**
   * Returns everything that a move must not change. It includes the pod template, because pods restart only after a
   * delay.
   */
  async function state() {
    return {
      uids: await uids(),
      pods: (await livePods()).map(({ metadata }) => metadata.uid),
      template: (await stage.get(operator().controller)).spec.template,
      settings: (await stage.get(operator().settings)).data,
    };
  }

  it('from Helm to davit changes no uid and restarts no pod', async () => {
    await helm('install', 'operator', chart('templates'));
    await createProduction();
    await stage.patch(operator().settings, { data: { key: 'tuned in production' } });
    await runsImage('operator:1');
    const before = await state();

    expect(await stage.refused(templates(), '--cluster-wide')).to.include('managed by Helm');
    const plan = await stage.planned(templates(), '--cluster-wide', '--adopt');
    expect(plan.match(/adopt from Helm/g), plan).to.have.length(5);
    expect(plan).to.match(/^Plan: 5 to adopt$/m);

    const { crd } = operator();
    const helmsCrd = await stage.get(crd);
    await stage.deployed(templates(), '--cluster-wide', '--adopt', '--skip-crds');
    expect(await stage.get(crd)).to.eql(helmsCrd);
    await stage.deployed(templates(), '--cluster-wide', '--adopt');

    // `helm uninstall` would delete the objects, whoever manages them now. Deleting Helm's Secrets makes it forget the
    // release.
    await stage.kubectl('delete secret --selector owner=helm,name=operator');
    expect(await helm('list', '--short')).to.equal('');
    expect(await state()).to.eql(before);

    await stage.deployed(templates('operator:2'), '--cluster-wide');
    await runsImage('operator:2');
    expect(await state()).to.deep.include({ uids: before.uids, settings: before.settings });
  });

  for (const crdFolder of ['templates', 'crds'] as const) {
    it(`from davit to a chart with its CRD in ${crdFolder}/ changes no uid and restarts no pod`, async () => {
      await stage.deployed(templates(), '--cluster-wide');
      await createProduction();
      await runsImage('operator:1');
      const before = await state();

      await helm('install', 'operator', chart(crdFolder), '--take-ownership');
      expect(await stage.refused(templates(), '--cluster-wide')).to.include('managed by Helm');

      const preview = await stage.davit('prune', ['--all', '--cluster-wide', '--dry-run']);
      exited(0, preview);
      expect(preview.stdout).to.match(/^Plan: 5 to let go$/m);
      exited(0, await stage.davit('prune', ['--all', '--cluster-wide']));
      expect(await state()).to.eql(before);
      expect(await stage.exists(configMap('davit.default')), 'the record exists').to.equal(false);
      for (const item of templates()) {
        expect(JSON.stringify((await stage.get(item)).metadata)).not.to.match(/davit.dev\/(release|member)/);
      }

      // Helm uses server-side apply without force, so this fails if davit still owns the image field.
      await helm('upgrade', 'operator', chart(crdFolder, 'operator:2'));
      await runsImage('operator:2');
      expect(await uids()).to.eql(before.uids);
    });
  }
});
