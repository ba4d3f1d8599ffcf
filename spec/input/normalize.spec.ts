import { expect } from 'chai';
import { objectsOf, prepare } from '../../lib/input/normalize.ts';
import type { Fields, KubeObject } from '../../lib/resource/object.ts';
import { load, refusal } from './input.ts';

const BASE = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };

function bodiesOf(value: unknown): KubeObject[] {
  return objectsOf({ value, source: 'a.yaml:1' }).map(({ body }) => body);
}

function prepared(fields: Fields): KubeObject {
  return prepare({ body: { ...BASE, ...fields }, source: 'a.yaml:1' }).body;
}

function withMetadata(metadata: Fields): KubeObject {
  return prepared({ metadata: { name: 'a', ...metadata } });
}

describe('objects of a document', () => {
  it('unpacks Lists, whether nested, named or empty', () => {
    const list = (items: unknown): Fields => ({ apiVersion: 'v1', kind: 'List', metadata: { name: 'all' }, items });
    expect(bodiesOf(list([BASE, list([BASE]), list(null)]))).to.eql([BASE, BASE]);
  });

  it('gives the items of a typed list their type', () => {
    expect(bodiesOf({ apiVersion: 'v1', kind: 'ConfigMapList', items: [{ metadata: { name: 'a' } }] })).to.eql([BASE]);
  });

  it('keeps a custom resource whose kind ends in List', () => {
    const allowList = { ...BASE, kind: 'AllowList', items: [] };
    expect(bodiesOf(allowList)).to.eql([allowList]);
  });

  it('accepts generateName for a name', () => {
    expect(bodiesOf({ ...BASE, metadata: { generateName: 'a-' } })).to.have.length(1);
  });

  it('refuses whatever is no object', () => {
    expect(() => bodiesOf([BASE])).to.throw('a.yaml:1: this document is no Kubernetes object');
    expect(() => bodiesOf({ apiVersion: 'v1', kind: 'List', items: [null] })).to.throw('is no Kubernetes object');
    expect(() => bodiesOf({ ...BASE, kind: null })).to.throw('needs apiVersion and kind');
    for (const name of [null, 7, '', '..'])
      expect(() => bodiesOf({ ...BASE, metadata: { name } })).to.throw('metadata.name');
  });
});

describe('preparing an object', () => {
  it("leaves an aggregated role's rules to its controller", () => {
    expect(prepared({ kind: 'ClusterRole', aggregationRule: {}, rules: [] })).not.to.have.property('rules');
    expect(prepared({ kind: 'ClusterRole', rules: [] })).to.have.property('rules');
  });

  it("refuses a Secret's malformed key without quoting it", () => {
    const malformed = { kind: 'Secret', stringData: { 'password=hunter2': null } };
    expect(() => prepared(malformed)).to.throw(/^(?!.*hunter2).*a key has characters other than/);
  });

  it('refuses owner references that are no maps', () => {
    expect(() => withMetadata({ ownerReferences: [null] })).to.throw('metadata.ownerReferences must list maps');
  });

  it('drops the status, and what the server, kubectl and davit have set', () => {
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
    expect(prepared({ metadata, status: {} })).to.eql({ ...BASE, metadata: { name: 'a', annotations: { mine: 'x' } } });
  });

  it('folds stringData over data, and joins wrapped base64', () => {
    const secret = prepared({
      kind: 'Secret',
      data: { a: 'YQ==', b: 'YWJj\nZA==\n' },
      stringData: { a: 'é', c: null },
    });
    expect(secret).to.eql({ ...BASE, kind: 'Secret', data: { a: 'w6k=', b: 'YWJjZA==', c: '' } });
  });

  it("leaves the stringData of another group's Secret", () => {
    expect(prepared({ apiVersion: 'x.io/v1', kind: 'Secret', stringData: { a: 1 } }).stringData).to.eql({ a: 1 });
  });

  it('drops a caBundle that is a placeholder, and keeps a real one', () => {
    const webhooks = ['', null, 'Cg==', 'Y2E='].map((caBundle) => ({ clientConfig: { caBundle } }));
    expect(prepared({ kind: 'MutatingWebhookConfiguration', webhooks }).webhooks).to.eql(
      [{}, {}, {}, { caBundle: 'Y2E=' }].map((clientConfig) => ({ clientConfig })),
    );
    expect(prepared({ kind: 'APIService', spec: { caBundle: '' } }).spec).to.eql({});
    const spec = (clientConfig: Fields): Fields => ({ conversion: { webhook: { clientConfig } } });
    expect(prepared({ kind: 'CustomResourceDefinition', spec: spec({ caBundle: 'Cg==' }) }).spec).to.eql(spec({}));
  });

  it('reads the settings from the annotations', () => {
    const body = { ...BASE, metadata: { name: 'a', annotations: { 'davit.dev/keep': 'true' } } };
    expect(prepare({ body, source: 'a.yaml:1' }).settings).to.eql({ keep: true });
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
    it(`quote no value of ${body.replaceAll('\n', '⏎')}`, async () => {
      const attempt = load({ 'a.yaml.hbs': HEAD + body }, { bindings: ['password=hunter2'] });
      expect(await refusal(attempt))
        .to.match(/^a.yaml.hbs:\d/)
        .and.not.include('hunter2');
    });
  }

  for (const word of ['=hunter2', '"k=hunter2', '{"k": "hunter2', '{"k": *hunter2}', '["hunter2"]']) {
    it(`quote no value of --bindings ${word}`, async () => {
      expect(await refusal(load({ 'a.yaml': HEAD }, { bindings: [word] }))).not.to.include('hunter2');
    });
  }
});
