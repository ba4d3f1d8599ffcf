import { expect } from 'chai';
import { normalize, objectsOf } from '../../lib/input/normalize.ts';
import type { Fields, KubeObject } from '../../lib/resource/object.ts';
import { load, errorMessage } from './input.ts';

const BASE = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };

function bodiesOf(value: unknown): KubeObject[] {
  return objectsOf({ value, source: 'a.yaml:1' }).map(({ body }) => body);
}

function normalized(fields: Fields): KubeObject {
  return normalize({ body: { ...BASE, ...fields }, source: 'a.yaml:1' }).body;
}

function withMetadata(metadata: Fields): KubeObject {
  return normalized({ metadata: { name: 'a', ...metadata } });
}

describe('objects of a document', () => {
  it('unpacks Lists, whether nested, named or empty', () => {
    const list = (items: unknown): Fields => ({ apiVersion: 'v1', kind: 'List', metadata: { name: 'all' }, items });
    expect(bodiesOf(list([BASE, list([BASE]), list(null)]))).to.eql([BASE, BASE]);
  });

  it('sets apiVersion and kind on the items of a typed list', () => {
    expect(bodiesOf({ apiVersion: 'v1', kind: 'ConfigMapList', items: [{ metadata: { name: 'a' } }] })).to.eql([BASE]);
  });

  it('keeps a custom resource whose kind ends in List', () => {
    const allowList = { ...BASE, kind: 'AllowList', items: [] };
    expect(bodiesOf(allowList)).to.eql([allowList]);
  });

  it('accepts generateName instead of name', () => {
    expect(bodiesOf({ ...BASE, metadata: { generateName: 'a-' } })).to.have.length(1);
  });

  it('refuses a document that is not a Kubernetes object', () => {
    expect(() => bodiesOf([BASE])).to.throw('a.yaml:1: this document is not a Kubernetes object');
    expect(() => bodiesOf({ apiVersion: 'v1', kind: 'List', items: [null] })).to.throw('is not a Kubernetes object');
    expect(() => bodiesOf({ ...BASE, kind: null })).to.throw('needs apiVersion and kind');
    for (const name of [null, 7, '', '..'])
      expect(() => bodiesOf({ ...BASE, metadata: { name } })).to.throw('metadata.name');
  });
});

describe('normalizing an object', () => {
  it("leaves an aggregated role's rules to its controller", () => {
    expect(normalized({ kind: 'ClusterRole', aggregationRule: {}, rules: [] })).not.to.have.property('rules');
    expect(normalized({ kind: 'ClusterRole', rules: [] })).to.have.property('rules');
  });

  it("refuses a Secret's malformed key without quoting it", () => {
    const malformed = { kind: 'Secret', stringData: { 'password=hunter2': null } };
    expect(() => normalized(malformed)).to.throw(/^(?!.*hunter2).*a key has characters other than/);
  });

  it('refuses owner references that are not maps', () => {
    expect(() => withMetadata({ ownerReferences: [null] })).to.throw('metadata.ownerReferences must be a list of maps');
  });

  it('drops the status, and the metadata that the server, kubectl and davit have set', () => {
    const metadata = {
      name: 'a',
      uid: 'u',
      resourceVersion: '1',
      generation: 1,
      creationTimestamp: null,
      managedFields: [],
      labels: { 'davit.dev/release': 'old' },
      annotations: { 'davit.dev/member': 'old', 'kubectl.kubernetes.io/last-applied-configuration': '{}', mine: 'x' },
    };
    expect(normalized({ metadata, status: {} })).to.eql({
      ...BASE,
      metadata: { name: 'a', annotations: { mine: 'x' } },
    });
  });

  it('merges stringData into data, and joins wrapped base64', () => {
    const secret = normalized({
      kind: 'Secret',
      data: { a: 'YQ==', b: 'YWJj\nZA==\n' },
      stringData: { a: 'é', c: null },
    });
    expect(secret).to.eql({ ...BASE, kind: 'Secret', data: { a: 'w6k=', b: 'YWJjZA==', c: '' } });
  });

  it('keeps the stringData of a Secret kind in another API group', () => {
    expect(normalized({ apiVersion: 'x.io/v1', kind: 'Secret', stringData: { a: 1 } }).stringData).to.eql({ a: 1 });
  });

  it('drops a caBundle that is a placeholder, and keeps a real one', () => {
    const webhooks = ['', null, 'Cg==', 'Y2E='].map((caBundle) => ({ clientConfig: { caBundle } }));
    expect(normalized({ kind: 'MutatingWebhookConfiguration', webhooks }).webhooks).to.eql(
      [{}, {}, {}, { caBundle: 'Y2E=' }].map((clientConfig) => ({ clientConfig })),
    );
    expect(normalized({ kind: 'APIService', spec: { caBundle: '' } }).spec).to.eql({});
    const spec = (clientConfig: Fields): Fields => ({ conversion: { webhook: { clientConfig } } });
    expect(normalized({ kind: 'CustomResourceDefinition', spec: spec({ caBundle: 'Cg==' }) }).spec).to.eql(spec({}));
  });

  it('reads the settings from the annotations', () => {
    const body = { ...BASE, metadata: { name: 'a', annotations: { 'davit.dev/keep': 'true' } } };
    expect(normalize({ body, source: 'a.yaml:1' }).settings).to.eql({ keep: true });
  });

  it('refuses bad metadata, naming the object', () => {
    expect(() => withMetadata({ labels: { v: 1.1 } })).to.throw(
      'a.yaml:1: ConfigMap/a: metadata.labels.v must be a string',
    );
    expect(() => withMetadata({ annotations: ['a'] })).to.throw('metadata.annotations must be a map');
    expect(() => withMetadata({ namespace: 7 })).to.throw('metadata.namespace must be a name');
    expect(() => withMetadata({ annotations: { 'davit.dev/kep': 'true' } })).to.throw('unknown annotation');
    expect(() => withMetadata({ labels: { 'davit.dev/keep': 'true' } })).to.throw('Make it an annotation');
  });
});

describe('errors about a Secret', () => {
  const HEAD = 'apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n';
  for (const body of [
    'data: {k: hunter2!}',
    'data: hunter2',
    'stringData: {k: [hunter2]}',
    'stringData: {k: *hunter2 }',
    'stringData: {k: !hunter2 }',
    'stringData: {k: !hunter2!x }',
    'stringData: {k: !!int hunter2}',
    'stringData: {k: "hunter2}',
    'stringData: {k: "hunter2\\q"}',
    'stringData:\n  k: hunter2: x',
    'stringData:\n  k: hunter2{{',
    'stringData:\n  k: {{hunter2',
    'stringData:\n  k: {{lt password 1}}',
    'data:\n  k: {{password}}',
    '---\nhunter2',
  ]) {
    it(`never quote a value of ${body.replaceAll('\n', '⏎')}`, async () => {
      const attempt = load({ 'a.yaml.hbs': HEAD + body }, { bindings: ['password=hunter2'] });
      expect(await errorMessage(attempt))
        .to.match(/^a.yaml.hbs:\d/)
        .and.not.include('hunter2');
    });
  }

  for (const word of ['=hunter2', '"k=hunter2', '{"k": "hunter2', '{"k": *hunter2}', '["hunter2"]']) {
    it(`never quote a value of --bindings ${word}`, async () => {
      expect(await errorMessage(load({ 'a.yaml': HEAD }, { bindings: [word] }))).not.to.include('hunter2');
    });
  }
});
