import { expect } from 'chai';
import { Redactor } from '../../lib/redaction/redactor.ts';
import { redactChange } from '../../lib/redaction/values.ts';

describe('the old side of a change', () => {
  const { redact, addSecretValues } = new Redactor();
  addSecretValues(['admin-user', 'new-password']);

  for (const [what, before, after, shown] of [
    ['is hidden if a secret replaces it', 'old-password', 'new-password', '[redacted]'],
    [
      'is hidden if only one of its two secrets is still known',
      'pg://admin-user:old-password@db',
      'pg://admin-user:new-password@db',
      '[redacted]',
    ],
    [
      'keeps the lines that stay',
      'user admin-user\npass old-password\nport 1',
      'user admin-user\npass new-password\nport 1',
      'user [redacted]\n[redacted]\nport 1',
    ],
    [
      'keeps the items that stay',
      ['admin-user', 'old-password', '-v'],
      ['admin-user', 'new-password', '-v'],
      ['[redacted]', '[redacted]', '-v'],
    ],
    [
      'is shown if the changed lines have no secret',
      'pass new-password\nport 1',
      'pass new-password\nport 2',
      'pass [redacted]\nport 1',
    ],
    ['is shown if its secret stays', 'pg://admin-user@old', 'pg://admin-user@new', 'pg://[redacted]@old'],
    ['is shown if the new side has no secret', 'info', 'debug', 'info'],
  ] as const) {
    it(what, () => expect(redactChange({ path: 'data.key', before, after }, redact).before).to.eql(shown));
  }
});
