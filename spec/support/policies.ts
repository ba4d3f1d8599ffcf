import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { object } from './objects.ts';
import type { Stage } from './stage.ts';

/** Creates a policy that rejects the stage's ConfigMaps for which `expression` is false, and waits until it applies. */
export async function enforcePolicy(stage: Stage, { operations, expression, message, isInForce }) {
  const group = 'admissionregistration.k8s.io/v1';
  const name = stage.namespace;
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations }];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
  const policy = { matchConstraints: { resourceRules, namespaceSelector }, validations: [{ expression, message }] };
  const parts = [
    ['validatingadmissionpolicies', object(group, 'ValidatingAdmissionPolicy', name, { spec: policy })],
    [
      'validatingadmissionpolicybindings',
      object(group, 'ValidatingAdmissionPolicyBinding', name, {
        spec: { policyName: name, validationActions: ['Deny'] },
      }),
    ],
  ];
  for (const [plural, body] of parts) {
    expect((await stage.sandbox.request('POST', `/apis/${group}/${plural as string}`, body)).status).to.equal(201);
  }
  await eventually(async () => expect(JSON.stringify(await isInForce())).to.include(message));
}
