import { expect } from 'chai';
import {
  behaving,
  configMap,
  container,
  deployment,
  widget,
  widgetCrd,
  object,
  pods,
  secret,
  taskPod,
} from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe("a Secret's value", () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const value = 'pl&nted <"word">';
  const forms = [
    value,
    btoa(value),
    encodeURIComponent(value),
    JSON.stringify(value),
    String.raw`pl\u0026nted \u003c\"word\"\u003e`,
  ];
  const echo = `before ${forms.join(' ')} after`;
  const planted = secret('db', { password: value });

  /** Runs a command with debug output in each format, checks that the value is absent, and returns the output. */
  async function outputOf(code, command, objects) {
    let all = '';
    for (const format of ['json', 'markdown']) {
      const flags = [...inputOf([planted, ...objects]), '--output', format, '--failure-grace=0s'];
      const result = await stage.davit(command, flags, { DEBUG: '1', GITHUB_ACTIONS: 'true' });
      all += exited(code, result) + result.stdout;
    }
    expect(all).not.to.match(new RegExp(`nted|${btoa(value).slice(0, 12)}`));
    return all;
  }

  const refusing = (isChosen, status) => (request) =>
    isChosen(request)
      ? { status, body: { message: echo, details: { causes: [{ field: 'data', message: echo }] } } }
      : undefined;
  const refusals = {
    'a dry run': refusing(({ path }) => path.includes('dryRun'), 422),
    'a write': refusing(({ method, path }) => method === 'PATCH' && !path.includes('dryRun'), 400),
    'the lock': refusing(({ method }) => method === 'POST', 403),
    'a list': refusing(({ path }) => path.includes('/secrets?'), 403),
  };
  for (const [what, intercept] of Object.entries(refusals)) {
    it(`is redacted from the server's rejection of ${what}, and the rest of the message is kept`, async () => {
      expect(await stage.through(intercept, () => outputOf(1, 'deploy', []))).to.match(/before \[redacted\].* after/);
    });
  }

  it('is redacted from streamed logs and from the log lines in the summary', async () => {
    const objects = [
      taskPod('migrate', behaving('complete', { logs: echo })),
      deployment('web', pods(behaving('crash', { logs: echo }))),
    ];
    expect(await outputOf(1, 'deploy', objects)).to.include('app | before [redacted]');
  });

  for (const [fate, successor] of Object.entries({
    overwrites: secret('db', { password: 'another' }),
    prunes: secret('db2', {}),
  })) {
    it(`is redacted from logs by the run that ${fate} it`, async () => {
      await stage.deployed([planted, configMap('a')]);
      const objects = [successor, configMap('a'), taskPod('migrate', behaving('complete', { logs: echo }))];
      expect(await stage.deployed(objects))
        .to.include('app | before [redacted]')
        .and.not.include('nted');
    });
  }

  it('is redacted from davit status, and from an event about a pod that uses a Secret outside the input', async () => {
    const pod = object(
      'v1',
      'Pod',
      'a',
      container({ envFrom: [{ secretRef: { name: 'db' } }] }),
      behaving('never-ready'),
    );
    await stage.deployed([planted, widgetCrd(stage.group), widget(stage.group, 'a')], '--cluster-wide');
    await stage.patch(widget(stage.group, 'a'), {
      status: { conditions: [{ type: 'Failed', status: 'True', message: echo }] },
    });
    expect((await stage.davit('status', [])).stdout)
      .to.include('before [redacted]')
      .and.not.include('nted');

    const run = stage.deploy([pod], '--release', 'other', '--global-timeout', '2s');
    await run.printed('Pod/a created');
    const involvedObject = { kind: 'Pod', name: 'a', namespace: stage.namespace, uid: await stage.uid(pod) };
    await stage.create(object('v1', 'Event', 'probe', { involvedObject, reason: 'Unhealthy', message: echo }));
    expect(exited(70, await run))
      .to.include('Unhealthy: before [redacted]')
      .and.not.include('nted');
  });

  it("is redacted from diffs and from the server's type errors", async () => {
    await stage.deployed([secret('db', { password: 'earlier' }), configMap('copy')]);
    expect(await outputOf(0, 'plan', [configMap('copy', { data: { key: echo } })])).to.include('before [redacted]');
    await outputOf(1, 'plan', [object('v1', 'ConfigMap', 'copy', { immutable: value })]);
  });
});
