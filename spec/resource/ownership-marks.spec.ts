import { expect } from 'chai';
import type { Identity } from '../../lib/resource/identity.ts';
import { digestOf, isMember, releaseOf, withOwnershipMarks } from '../../lib/resource/ownership-marks.ts';
import type { KubeObject, Metadata } from '../../lib/resource/object.ts';
import type { LiveObject } from '../../lib/resource/resource.ts';

const RELEASE = { namespace: 'shop', name: 'default' };
const ID: Identity = { group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'web' };
const BODY: KubeObject = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', labels: { app: 'web' } },
};
const { metadata: MARKED } = withOwnershipMarks(BODY, ID, RELEASE);

function live(id: Identity, metadata: Metadata): LiveObject {
  const api = { ...id, version: 'v1', plural: 'deployments', namespaced: true, verbs: [], hasStatus: true };
  return { id, api, object: { ...BODY, metadata: { ...metadata, name: id.name, uid: 'u', resourceVersion: '1' } } };
}

describe('ownership marks', () => {
  it('keep the format that is already stored in clusters', () => {
    expect(MARKED.labels).to.eql({ app: 'web', 'davit.dev/release': 'default' });
    expect(MARKED.annotations).to.eql({
      'davit.dev/member': 'shop/default:Deployment.apps/shop/web',
      'davit.dev/digest': '5a1b4c39ea5c63f936f368be530ba93a3c361b956ba44e8feac90e6e90bb68f3',
    });
  });

  it('have a digest that depends on the content but not on key order', () => {
    const digest = (fields: object): string | undefined =>
      digestOf(withOwnershipMarks({ ...BODY, ...fields }, ID, RELEASE));
    expect(digest({ a: 1, b: 2 }))
      .to.equal(digest({ b: 2, a: 1 }))
      .and.not.equal(digest({ a: '1', b: 2 }));
  });

  it('make an object a member of one release only', () => {
    const releases = [RELEASE, { ...RELEASE, name: 'other' }, { ...RELEASE, namespace: 'other' }];
    expect(releases.map((release) => isMember(live(ID, MARKED), release))).to.eql([true, false, false]);
  });

  it('work for a cluster-scoped object with colons in its name', () => {
    const id = { group: 'rbac.authorization.k8s.io', kind: 'ClusterRole', namespace: '', name: 'system:a:b' };
    expect(releaseOf(live(id, withOwnershipMarks(BODY, id, RELEASE).metadata))).to.equal('shop/default');
  });

  it('are ignored when copied to another object', () => {
    for (const other of [{ name: 'copy' }, { namespace: 'copy' }, { kind: 'ReplicaSet' }, { group: 'x.io' }]) {
      expect(releaseOf(live({ ...ID, ...other }, MARKED))).to.equal(undefined);
    }
  });

  it('are ignored unless both are present and agree', () => {
    for (const edit of [{ labels: {} }, { annotations: {} }, { labels: { 'davit.dev/release': 'other' } }]) {
      expect(releaseOf(live(ID, { ...MARKED, ...edit }))).to.equal(undefined);
    }
  });
});
