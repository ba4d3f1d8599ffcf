import type { ApiError, Cause } from '../kube/api-error.ts';
import type { Redact } from '../resource/redaction.ts';
import { METHOD_ANNOTATION } from '../resource/settings.ts';

const IMMUTABLE = /immutable|may not (be )?change|cannot change|updates to \w+ spec for fields other than/;
const MALFORMED = /^failed to create typed patch object \([^)]*\): (errors:\s+)?/;

/** The body doesn't fit the schema. The server answers that with 500, but it is the user's to fix. */
export function isMalformed(error: ApiError): boolean {
  return MALFORMED.test(error.message);
}

export function isAboutImmutableField(error: ApiError): boolean {
  return IMMUTABLE.test(error.message);
}

/** The server's refusal, cut down to the fields at fault. */
export function explainRefusal(error: ApiError, redact: Redact): string {
  if (isMalformed(error)) return redact(explainMalformed(error.message));
  const causes = error.status === 422 ? error.causes.filter(({ message }) => message) : [];
  if (causes.length === 0) return redact(error.message);
  const advice = `\nTo delete and recreate it, annotate it with ${METHOD_ANNOTATION}: replace-force.`;
  const explanations = [...new Set(causes.map((cause) => explainCause(cause, redact)))];
  return explanations.join(' ') + (isAboutImmutableField(error) ? advice : '');
}

function explainCause({ field, message = '' }: Cause, redact: Redact): string {
  // The message itself would print the field's whole value, in Go's syntax.
  if (IMMUTABLE.test(message)) return `${field} can't be changed on a live object.`;
  return `${field && field !== '<nil>' ? `${field}: ` : ''}${redact(message).replace(/\.$/, '')}.`;
}

function explainMalformed(message: string): string {
  const problems = message.replace(MALFORMED, '').split(/\n\s*/);
  const explain = (problem: string): string =>
    problem
      .replace(/^\./, '')
      .replace(/: field not declared in schema$/, ' is no field of this kind')
      .replace(/: expected string, got .*$/, ' must be a string. Put it in quotes')
      .replace(
        /: expected (numeric|boolean|list|map)\b.*$/,
        (_, type: string) => ` must be a ${type === 'numeric' ? 'number' : type}`,
      );
  return `${problems.map(explain).join('. ')}.`;
}
