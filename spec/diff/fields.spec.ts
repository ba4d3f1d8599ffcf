import { expect } from 'chai';
import { diff } from '../../lib/diff/fields.ts';
import { managedBy } from '../support/world.ts';

const WIDGET = { apiVersion: 'example.com/v1', kind: 'Widget' };
const SECRET = { apiVersion: 'v1', kind: 'Secret' };

/** Unless a case says otherwise, davit owns all of `live`, and the server stores the template as it is. */
const changesOf = ({ live, wanted, result = wanted, owned = live }, type = WIDGET) =>
  diff(type, { live, wanted, result, owned: managedBy('davit', owned).fieldsV1 });

describe('a field diff', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ name, value: 1 }));

  for (const [what, sides, expected] of [
    ['a changed value', { live: { x: 1 }, wanted: { x: 2 } }, [{ path: 'x', before: 1, after: 2 }]],
    ['a change to false', { live: { x: true }, wanted: { x: false } }, [{ path: 'x', before: true, after: false }]],
    ['an added map key by key', { live: {}, wanted: { m: { x: 1 } } }, [{ path: 'm.x', after: 1 }]],
    ['an added empty map', { live: {}, wanted: { m: {} } }, [{ path: 'm', after: {} }]],
    ['a removed field', { live: { x: 1 }, wanted: {} }, [{ path: 'x', before: 1 }]],
    ['a key with dots in quotes', { live: {}, wanted: { m: { 'a.b': 1 } } }, [{ path: 'm."a.b"', after: 1 }]],
    [
      'a list of scalars whole',
      { live: { l: [1] }, wanted: { l: [1, 2] } },
      [{ path: 'l', before: [1], after: [1, 2] }],
    ],
    [
      "the template's spelling of a value",
      { live: { cpu: '1' }, wanted: { cpu: 0.5 }, result: { cpu: '500m' } },
      [{ path: 'cpu', before: '1', after: 0.5 }],
    ],
    [
      'a list item by name',
      { live: { l: [a, b] }, wanted: { l: [a, { ...b, value: 2 }] } },
      [{ path: 'l[b].value', before: 1, after: 2 }],
    ],
    ['an inserted item whole', { live: { l: [a, c] }, wanted: { l: [a, b, c] } }, [{ path: 'l[b]', after: b }]],
    [
      'a removed item without its defaults',
      { live: { l: [a, { ...b, mode: 'default' }] }, wanted: { l: [a] }, owned: { l: [a, b] } },
      [{ path: 'l[b]', before: b }],
    ],
    [
      'a new order',
      { live: { l: [a, b] }, wanted: { l: [b, a] } },
      [{ path: 'l (order)', before: ['a', 'b'], after: ['b', 'a'] }],
    ],
    [
      'the removal of an unnamed item without shifting the rest',
      { live: { l: [{ x: 1 }, { x: 2 }, { x: 3 }] }, wanted: { l: [{ x: 2 }, { x: 3 }] } },
      [{ path: 'l[0]', before: { x: 1 } }],
    ],
  ] as const) {
    it(`shows ${what}`, () => expect(changesOf(sides)).to.eql(expected));
  }

  for (const [what, sides] of [
    ['a value that the server normalizes', { live: { m: '1Gi' }, wanted: { m: '1024Mi' }, result: { m: '1Gi' } }],
    ['a numeric CPU quantity without a dry run', { live: { cpu: '250m' }, wanted: { cpu: 0.25 } }],
    ['a field that davit does not own', { live: { x: 1, y: 1 }, wanted: { x: 1 }, owned: { x: 1 } }],
    ["another manager's list item", { live: { l: [b, a] }, wanted: { l: [a] }, owned: { l: [a] } }],
    ['an added empty list', { live: {}, wanted: { l: [] } }],
    ['status', { live: { status: { x: 1 } }, wanted: { status: { x: 2 } } }],
    ["davit's annotations", { live: {}, wanted: { metadata: { annotations: { 'davit.dev/digest': 'a' } } } }],
  ] as const) {
    it(`omits ${what}`, () => expect(changesOf(sides)).to.eql([]));
  }

  it("hides a Secret's values and annotations, but not its type or labels", () => {
    const live = { type: 'a', data: { changed: 'one', removed: 'two' } };
    const metadata = { labels: { app: 'web' }, annotations: { copy: 'five' } };
    const wanted = { type: 'b', data: { changed: 'three', added: 'four' }, metadata };
    expect(changesOf({ live, wanted }, SECRET)).to.have.deep.members([
      { path: 'type', before: 'a', after: 'b' },
      { path: 'data.changed', before: '(hidden)', after: '(hidden)' },
      { path: 'data.added', after: '(hidden)' },
      { path: 'data.removed', before: '(hidden)' },
      { path: 'metadata.labels.app', after: 'web' },
      { path: 'metadata.annotations.copy', after: '(hidden)' },
    ]);
  });
});
