import { expect } from 'chai';
import {
  annotated,
  budget,
  configMap,
  container,
  deployment,
  job,
  namespace,
  object,
  taskPod,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { planFor } from '../support/world.ts';

describe('the steps of a plan', () => {
  const column = (plan, field) => plan.steps.map((step) => `${step.id.name} ${step[field]}`);

  it('are sorted by phase', () => {
    const input = [
      widget('ours.example.com', 'own'),
      object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'hook'),
      job('job'),
      object('v1', 'Pod', 'server', container()),
      budget('budget'),
      taskPod('task'),
      object('gateway.networking.k8s.io/v1', 'Gateway', 'gateway'),
      object('serving.knative.dev/v1', 'Service', 'knative'),
      object('rbac.authorization.k8s.io/v1', 'Role', 'role'),
      object('v1', 'Secret', 'token', { type: 'kubernetes.io/service-account-token' }),
      widgetCrd('ours.example.com'),
      namespace('ns'),
    ];
    expect(column(planFor({ input }), 'phase')).to.eql([
      'widgets.ours.example.com 10',
      'ns 10',
      'role 20',
      'token 21',
      'gateway 30',
      'knative 30',
      'task 40',
      'job 50',
      'server 50',
      'budget 50',
      'hook 60',
      'own 70',
    ]);
  });

  it('wait only for what later phases depend on, when the result is not verified', () => {
    const input = [
      configMap('config'),
      deployment('db', annotated({ 'davit.dev/phase': '35' })),
      taskPod('task'),
      deployment('web'),
    ];
    expect(column(planFor({ input, verifyResult: false }), 'waitUntil')).to.eql([
      'config at-end',
      'db before-next-phase',
      'task before-next-phase',
      'web never',
    ]);
  });

  it('take the shorter of their own timeout and the global one', () => {
    const input = [
      job('default'),
      job('short', annotated({ 'krane.shopify.io/timeout-override': '1m' })),
      job('long', annotated({ 'davit.dev/timeout': '2h' })),
    ];
    expect(column(planFor({ input, globalTimeoutSeconds: 900 }), 'timeoutSeconds')).to.eql([
      'default 600',
      'short 60',
      'long 900',
    ]);
    expect(column(planFor({ input }), 'timeoutSeconds'), 'with no global timeout').to.eql([
      'default 300',
      'short 60',
      'long 7200',
    ]);
  });
});
