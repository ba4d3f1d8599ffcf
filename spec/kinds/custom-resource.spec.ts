import { expect } from 'chai';
import { parseRolloutConditions } from '../../lib/resource/rollout-conditions.ts';
import { widget } from '../support/objects.ts';
import { healthOf, observed, respecified, stateOf } from './health.ts';

const saying = (type, status = 'True', more = {}) =>
  widget('example.com', 'a', {}, { metadata: { generation: 2 }, status: { conditions: [{ type, status, ...more }] } });

describe('a custom resource', () => {
  it('follows the standard conditions', () => {
    const all = [
      saying('Ready'),
      saying('Available'),
      saying('Ready', 'False'),
      saying('Failed'),
      saying('Stalled'),
      saying('Other'),
    ];
    expect(all.map((body) => stateOf(body))).to.eql([
      'ready',
      'ready',
      'progressing',
      'failed',
      'failed',
      'unverified',
    ]);
  });

  it('is not ready while another condition of the current generation reports a problem', () => {
    const beside = (condition) =>
      widget('example.com', 'a', {}, observed({ conditions: [{ type: 'Ready', status: 'True' }, condition] }));
    const states = [
      { type: 'Synced', status: 'False' },
      { type: 'Reconciling', status: 'True' },
      { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' },
      { type: 'Progressing', status: 'False', reason: 'Done' },
      { type: 'Failed', status: 'True', observedGeneration: 1 },
    ].map((condition) => stateOf(beside(condition)));
    expect(states).to.eql(['progressing', 'progressing', 'failed', 'ready', 'ready']);
    expect(stateOf(widget('example.com', 'a', {}, saying('Ready'), { status: { observedGeneration: '1' } }))).to.equal(
      'progressing',
    );
  });

  it('is never judged by a status from before the write', () => {
    expect(stateOf(saying('Ready', 'True', { observedGeneration: 1 }), respecified)).to.equal('progressing');
    expect(stateOf(saying('Ready'), respecified)).to.equal('silent');
    expect(stateOf(saying('Failed'), respecified)).to.equal('progressing');
  });

  it('waits for a first status only if its kind has a status subresource', () => {
    const states = [true, false].map((hasStatus) =>
      stateOf(widget('example.com', 'a'), { wasWritten: true, api: { hasStatus } }),
    );
    expect(states).to.eql(['silent', 'unverified']);
  });
});

describe('rollout conditions', () => {
  const up = { path: '$.status.phase', value: 'Up' };
  const broken = { path: '$.status.phase', value: 'Broken' };
  const judged = (status, conditions, context = {}) => {
    const settings = { rolloutConditions: parseRolloutConditions(JSON.stringify(conditions)) };
    return healthOf(widget('example.com', 'a', {}, observed(status)), { settings, ...context });
  };

  it('succeed when all success conditions hold, and fail when any failure condition holds', () => {
    const conditions = {
      success_conditions: [up, { path: '$.status.error', value: null }],
      failure_conditions: [broken],
    };
    const statuses = [{ phase: 'Up' }, { phase: 'Up', error: 1 }, { phase: 'Broken' }, {}];
    expect(statuses.map((status) => judged(status, conditions).state)).to.eql([
      'ready',
      'progressing',
      'failed',
      'progressing',
    ]);
  });

  it('compare without coercion, and report the unmet condition', () => {
    const conditions = { success_conditions: [{ path: '$.status.ok', value: true }] };
    expect(judged({ ok: 'true' }, conditions)).to.eql({
      state: 'progressing',
      detail: '$.status.ok is "true", not true',
    });
  });

  it('report a failure with its custom message, or else the message at its path', () => {
    const message = (more) =>
      judged(
        { phase: 'Broken', why: 'no disk' },
        { success_conditions: [up], failure_conditions: [{ ...broken, ...more }] },
      ).detail;
    expect(message({ error_msg_path: '$.status.why' })).to.equal('no disk');
    expect(message({ error_msg_path: '$.status.why', custom_error_msg: 'Call support' })).to.equal('Call support');
    expect(message({})).to.equal('$.status.phase is "Broken"');
  });

  it('default to Ready and Failed if the annotation is "true"', () => {
    const with_ = (type) => judged({ conditions: [{ type, status: 'True', message: 'oh' }] }, true);
    expect([with_('Ready').state, with_('Failed')]).to.eql(['ready', { state: 'failed', detail: 'oh' }]);
  });

  it('wait for a status of the current generation, and never end as unverified', () => {
    const conditions = { success_conditions: [up] };
    expect(judged({ phase: 'Up', observedGeneration: 1 }, conditions).state).to.equal('progressing');
    expect(judged({ phase: 'Up', observedGeneration: undefined }, conditions, respecified).state).to.equal(
      'progressing',
    );
    expect(judged({ phase: 'Up', observedGeneration: undefined }, conditions).state).to.equal('ready');
  });

  it('accept the common ways to write a path', () => {
    for (const path of ['status.list[0].a-b', '.status.list.[0].a-b', "$.status.list[?(@.id=='x.[')]['a-b']"]) {
      expect(
        judged({ list: [{ id: 'x.[', 'a-b': 1 }] }, { success_conditions: [{ path, value: 1 }] }).state,
        path,
      ).to.equal('ready');
    }
  });

  it('are rejected without a success condition, a path or a value', () => {
    const lists = [[], [{ path: '$.a' }], [{ value: 1 }], [{ path: '$.a[', value: 1 }], 'text', undefined];
    const texts = ['', 'false', 'null', '{', ...lists.map((list) => JSON.stringify({ success_conditions: list }))];
    expect(texts.filter((text) => parseRolloutConditions(text))).to.eql([]);
  });
});
