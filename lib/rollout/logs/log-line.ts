import type { Line } from '../../kube/http/lines.ts';
import type { Redact } from '../../redaction/redactor.ts';

export interface LogLine extends Line {
  /** When the container wrote it, in milliseconds. The kubelet's own messages have no timestamp. */
  readonly time: number | undefined;
}

const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d) /;
/** How many characters are shown of a line that was too long to keep. */
const SHOWN_LENGTH = 2 ** 16;

/** Splits off the timestamp that `timestamps=true` puts before each line. */
export function parseLogLine({ text, omitted }: Line): LogLine {
  const [prefix = ''] = TIMESTAMP.exec(text) ?? [];
  return { text: text.slice(prefix.length), omitted, time: Date.parse(prefix.trimEnd()) || undefined };
}

/** Redacts a line. If it was too long to keep, returns only its start and a note of how much is missing. */
export function redactLogLine({ text, omitted }: Line, redact: Redact): string {
  const redacted = redact(text);
  if (omitted === 0) return redacted;
  // A secret that spans the cut is redacted only in the full text, so keep just the prefix that both versions share.
  const start = redact(text.slice(0, SHOWN_LENGTH));
  let sharedLength = 0;
  while (sharedLength < start.length && start[sharedLength] === redacted[sharedLength]) sharedLength++;
  const missing = start.length - sharedLength + (text.length - SHOWN_LENGTH) + omitted;
  return `${start.slice(0, sharedLength)} [${missing} more characters of this line are omitted]`;
}
