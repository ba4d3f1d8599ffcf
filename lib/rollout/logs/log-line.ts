import type { Line } from '../../kube/http/lines.ts';
import type { Redact } from '../../redaction/redactor.ts';

export interface LogLine extends Line {
  /** When the container wrote it, in milliseconds. The kubelet's own messages have no timestamp. */
  readonly time: number | undefined;
}

const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d) /;
/** How much is shown of a line that was too long to keep. */
const SHOWN_LENGTH = 2 ** 16;

/** Takes off the prefix that `timestamps=true` adds. */
export function parseLogLine({ text, omitted }: Line): LogLine {
  const [prefix = ''] = TIMESTAMP.exec(text) ?? [];
  return { text: text.slice(prefix.length), omitted, time: Date.parse(prefix.trimEnd()) || undefined };
}

/** Redacts a line. One that was too long to keep is cut near its start, and says how much is missing. */
export function redactLogLine({ text, omitted }: Line, redact: Redact): string {
  const redacted = redact(text);
  if (omitted === 0) return redacted;
  // A secret that spans the cut is redacted only in the longer text. So the two agree up to where that secret starts.
  const start = redact(text.slice(0, SHOWN_LENGTH));
  let agreed = 0;
  while (agreed < start.length && start[agreed] === redacted[agreed]) agreed++;
  const missing = start.length - agreed + (text.length - SHOWN_LENGTH) + omitted;
  return `${start.slice(0, agreed)} [${missing} more characters of this line are omitted]`;
}
