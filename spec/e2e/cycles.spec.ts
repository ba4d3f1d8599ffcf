import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { listenOnLoopback } from '../sandbox/loopback.ts';
import {
  annotated,
  taskPod,
  behaving,
  container,
  deployment,
  object,
  pods,
  secret,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('an install with a circular dependency', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  it('creates a custom resource once a Deployment of the same run serves its webhook', async () => {
    const operator = deployment('operator', pods(behaving('run', { 'start-ms': 1000 })));
    const server = createServer(stage.sandbox.tls, (request, response) => {
      void Promise.all([json(request), stage.get(operator)]).then(([review, { status }]) => {
        const {
          request: { uid },
          ...type
        } = review as { request: { uid: string } };
        if (status.availableReplicas) response.end(JSON.stringify({ ...type, response: { uid, allowed: true } }));
        else response.destroy();
      });
    });
    const clientConfig = {
      url: `https://127.0.0.1:${await listenOnLoopback(server)}`,
      caBundle: btoa(stage.sandbox.tls.cert),
    };
    const rules = [{ apiGroups: [stage.group], apiVersions: ['v1'], operations: ['CREATE'], resources: ['widgets'] }];
    const webhook = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', stage.namespace, {
      webhooks: [{ name: stage.group, clientConfig, rules, sideEffects: 'None', admissionReviewVersions: ['v1'] }],
    });
    try {
      // Create the webhook first, so that the API server has loaded it before the deploy.
      await stage.create(webhook);
      const output = await stage.deployed(
        [widgetCrd(stage.group), widget(stage.group, 'a'), operator, webhook],
        '--cluster-wide',
      );
      expect(output).to.match(/Deployment\/operator ready[^]*Widget\/a created/);
    } finally {
      server.close().closeAllConnections();
    }
  });

  it("restarts a custom resource's timeout if a task delayed the workloads that it may depend on", async () => {
    await stage.create(widgetCrd(stage.group, { hasStatus: true }));
    await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
    const route = widget(stage.group, 'route', {}, annotated({ 'davit.dev/timeout': '2s' }));
    const report = (status) => stage.patch(route, { status: { conditions: [{ type: 'Ready', status }] } }, '/status');
    const run = stage.deploy(
      [route, taskPod('migrate', behaving('complete', { 'run-ms': 4500 })), deployment('web')],
      ...JSON_OUTPUT,
    );
    await run.printed('Widget/route created');
    await report('False');
    await run.printed('Deployment/web created');
    await report('True');
    expect(reportOf(0, await run).verdicts).to.include({ 'Widget/route': 'ready' });
  });

  it('lets a pod wait past the grace period for a Secret that a custom resource may create', async () => {
    const certificate = widget(stage.group, 'tls', {}, { status: {} });
    const web = deployment('web', pods(container({ envFrom: [{ secretRef: { name: 'tls' } }] })));
    const run = stage.deploy(
      [widgetCrd(stage.group, { hasStatus: true }), certificate, web],
      '--cluster-wide',
      '--failure-grace',
      '0s',
    );
    await run.printed('secret "tls" not found');
    await run.printed('Widget/tls created');
    await sleep(600);
    await stage.create(secret('tls', { key: 'value' }));
    await run.printed('Deployment/web ready');
    await stage.patch(certificate, { status: { conditions: [{ type: 'Ready', status: 'True' }] } }, '/status');
    exited(0, await run);
  });

  it('fails a pod whose missing Secret cannot be created by anything in the run', async () => {
    const web = deployment('web', pods(container({ envFrom: [{ secretRef: { name: 'tls' } }] })));
    expect(exited(1, await stage.deploy([web], '--failure-grace', '0s'))).to.include(
      'To try: Add the ConfigMap, Secret or key',
    );
  });
});
