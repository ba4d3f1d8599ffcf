import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { davit } from '../support/cli.ts';
import {
  behaving,
  budget,
  configMap,
  deployment,
  labelled,
  namespace,
  pods,
  secret,
  service,
  taskPod,
  workload,
} from '../support/objects.ts';
import { asYaml, eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe('as a replacement for krane', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  it('takes over a namespace with no pod restart, and then prunes what krane could not', async () => {
    const applied = [
      configMap('web'),
      secret('web', { key: 'value' }),
      service('web'),
      deployment('web'),
      workload('StatefulSet', 'db'),
    ];
    await stage.kubectl('apply -f -', [...applied, budget('web')]);
    await stage.kubectl('replace --force -f -', [budget('web')]);
    await stage.kubectl('rollout status deployment,statefulset');
    const uids = async () => [
      await stage.uid(budget('web')),
      ...(await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.uid),
    ];
    const before = await uids();

    const stdin = asYaml([...applied, budget('web')]);
    const line = `deploy --prune=true ${stage.namespace} sandbox --global_timeout=1m --verify-result true --stdin`;
    expect(exited(0, await davit(line.split(' '), { stdin, env: { KUBECONFIG: stage.kubeconfig } }))).to.include(
      '6 adopted',
    );
    expect(await uids()).to.eql(before);
    expect(await stage.deployed(applied)).to.include('5 unchanged, 1 pruned');
  });

  it('obeys LEVEL, DEBUG and --verbose-log-prefix', async () => {
    const input = [...inputOf([configMap('a')]), '--verbose-log-prefix'];
    expect(exited(0, await stage.davit('deploy', input, { LEVEL: 'Warn' }))).to.equal('');
    const lines = exited(0, await stage.davit('deploy', input, { LEVEL: 'fatal', DEBUG: '' }))
      .trim()
      .split('\n');
    const prefix = new RegExp(`^\\[(INFO|DEBUG)\\]\\[[^\\]]+\\]\\[sandbox\\]\\[${stage.namespace}\\]\\t`);
    expect(new Set(lines.map((text) => prefix.exec(text)?.[1]))).to.eql(new Set(['INFO', 'DEBUG']));
  });

  it("sends krane's metrics", async () => {
    const socket = createSocket('udp4').bind(0, '127.0.0.1');
    const lines = [];
    socket.on('message', (packet) => lines.push(...String(packet).trim().split('\n')));
    await once(socket, 'listening');
    try {
      await stage.patch(namespace(stage.namespace), labelled({ team: 'shop' }));
      const env = { STATSD_ADDR: `127.0.0.1:${socket.address().port}` };
      const input = inputOf([configMap('a'), taskPod('migrate'), deployment('web', pods(behaving('crash')))]);
      exited(1, await stage.davit('deploy', [...input, '--failure-grace', '0s'], env));
      await eventually(async () => expect(lines.at(-1)).to.match(/^_e.*Deployment of .* failed.*\|t:error/));
    } finally {
      socket.close();
    }
    const base = `#kubernetes.io/metadata.name:${stage.namespace},team:shop,namespace:${stage.namespace},context:sandbox`;
    expect(
      lines.slice(0, -1).map((text) => text.replace(/:\d+(\.\d)?\|d\|/, ' ').replace(base, 'BASE')),
    ).to.have.members([
      ...[
        'validate_configuration',
        'discover_resources',
        'initial_status',
        'validate_resources',
        'priority_resources',
      ].map((name) => `Krane.${name}.duration BASE`),
      'Krane.normal_resources.duration BASE,error:true',
      'Krane.apply_all.duration BASE,dry_run:false',
      'Krane.discover_resources.count:3|g|BASE',
      'Krane.priority_resources.count:2|g|BASE',
      'Krane.resource.duration BASE,type:ConfigMap,status:success',
      'Krane.resource.duration BASE,type:Pod,status:success',
      'Krane.resource.duration BASE,type:Deployment,status:failure',
      'Krane.all_resources.duration BASE,status:failed',
    ]);
  });

  it('sends apply_all.duration for a deploy with no workload, changed or not', async () => {
    const deploy = () => stage.davit('deploy', inputOf([configMap('a')]), { STATSD_ENV: 'development' });
    for (const output of [exited(0, await deploy()), exited(0, await deploy())]) {
      expect(output).to.match(/Krane\.apply_all\.duration:[\d.]+\|d\|.*dry_run:false/);
      expect(output).to.include(`Deployment of ${stage.namespace} succeeded`);
    }
  });

  it('prints metrics in development, accepts any prefix, and only warns about a bad address', async () => {
    await stage.create(deployment('web'));
    const restart = (env) => stage.davit('restart', ['--deployments', 'web'], env);
    expect(exited(0, await restart({ STATSD_ENV: 'development', STATSD_PREFIX: 'davit' }))).to.match(
      /davit\.restart\.duration:[\d.]+\|d\|#namespace:spec-\d+,context:sandbox,status:success,deployments:1,statefulsets:0/,
    );
    expect(exited(0, await restart({ STATSD_ADDR: 'no-port' }))).to.include('STATSD_ADDR must be host:port');
    expect(exited(1, await stage.davit('run', ['-f', 'absent'], { STATSD_ENV: 'development' }))).to.match(
      /Krane\.task_runner\.duration.*status:failure/,
    );
  });
});
