import { expect } from 'chai';
import { describeField, lostFields } from '../../lib/ownership/managed-fields.ts';

describe('lost fields', () => {
  const lost = (spec, owned, operation = 'Apply') => {
    const body = { apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' }, spec };
    const managedFields = [{ manager: 'davit', operation, fieldsV1: { 'f:metadata': {}, 'f:spec': owned } }];
    return lostFields(body, { metadata: { managedFields } }).map(describeField);
  };

  it('are found inside keyed lists, whose keys include defaults', () => {
    const owned = { 'f:ports': { 'k:{"port":80,"protocol":"TCP"}': { '.': {}, 'f:port': {} } } };
    expect(lost({ ports: [{ port: 80 }] }, owned)).to.eql([]);
    expect(lost({ ports: [{ port: 80, name: 'http' }] }, owned)).to.eql(['spec.ports[80/TCP].name']);
  });

  it('include a port when davit owns only the same number with another protocol', () => {
    const owned = { 'f:ports': { 'k:{"port":53,"protocol":"UDP"}': { '.': {}, 'f:port': {}, 'f:protocol': {} } } };
    expect(lost({ ports: [{ port: 53 }, { port: 53, protocol: 'UDP' }] }, owned)).to.eql(['spec.ports']);
  });

  it('include a missing item of a set', () => {
    expect(lost({ set: ['a'] }, { 'f:set': { 'v:"a"': {} } })).to.eql([]);
    expect(lost({ set: ['a', 'b'] }, { 'f:set': { 'v:"a"': {} } })).to.eql(['spec.set']);
  });

  it('treat a leaf of a built-in kind as atomic, except after a PUT', () => {
    expect(lost({ selector: { app: 'web' }, nothing: null }, { 'f:selector': {} })).to.eql([]);
    expect(lost({ selector: { app: 'web' } }, { 'f:selector': {} }, 'Update')).to.eql(['spec.selector.app']);
  });
});
