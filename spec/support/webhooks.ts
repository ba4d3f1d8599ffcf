import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { listenOnLoopback } from '../sandbox/loopback.ts';
import { object } from './objects.ts';
import type { Stage } from './stage.ts';

/** Runs `action` while a webhook validates the stage's writes of `sample`'s kind. `refuse` returns a reason to reject. */
export async function withWebhook(stage: Stage, { sample, plural, refuse }, action) {
  let calls = 0;
  const respond = async ({ request, ...type }) => {
    calls++;
    const message = await refuse(request);
    return { ...type, response: { uid: request.uid, allowed: !message, status: message ? { message } : undefined } };
  };
  const server = createServer(stage.sandbox.tls, (request, response) => {
    void json(request).then(async (review) => response.end(JSON.stringify(await respond(review))));
  });
  const clientConfig = {
    url: `https://127.0.0.1:${await listenOnLoopback(server)}`,
    caBundle: btoa(stage.sandbox.tls.cert),
  };
  const rules = [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: [plural] }];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': stage.namespace } };
  const webhook = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', stage.namespace, {
    webhooks: [
      {
        name: stage.group,
        clientConfig,
        rules,
        namespaceSelector,
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  await stage.create(webhook);
  try {
    await eventually(async () => {
      await stage.kubectl('create --dry-run=server -f -', [sample]).catch(() => {});
      expect(calls).to.be.above(0);
    });
    await action();
  } finally {
    await stage.delete(webhook);
    server.close().closeAllConnections();
  }
}
