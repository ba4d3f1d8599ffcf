import type { ApiError, Cause } from './api-error.ts';

const IMMUTABLE = /immutable|may not (be )?change|cannot change|updates to \w+ spec for fields other than/;
const MALFORMED = /^failed to create typed patch object \([^)]*\): (errors:\s+)?/;

/** These say that server-side apply can't key a list. The server stores such a list all the same. */
const UNKEYED_LIST = /duplicate entries|associative list|element \d+: /;

/** The ways in which the body doesn't fit the schema. The server answers those with 500, but they are the user's to fix. */
export function mistakesIn({ message }: ApiError): string[] {
  if (!MALFORMED.test(message)) return [];
  const problems = message.replace(MALFORMED, '').split(/\n\s*/);
  return problems.filter((problem) => !UNKEYED_LIST.test(problem));
}

export function isAboutImmutableField(error: ApiError): boolean {
  return IMMUTABLE.test(error.message);
}

/** The server's refusal, cut down to the fields at fault. */
export function explainApiError(error: ApiError): string {
  if (mistakesIn(error).length > 0) return explainMistakes(mistakesIn(error));
  const causes = error.status === 422 ? error.causes.filter(({ message }) => message) : [];
  if (causes.length === 0) return error.message;
  return explainCauses(causes);
}

export function explainCauses(causes: readonly Cause[]): string {
  return [...new Set(causes.map(explainCause))].join(' ');
}

/** Whether the value would do for a new object, and is refused only as a change to the live one. */
export function isAboutChange({ message = '' }: Cause): boolean {
  return IMMUTABLE.test(message) || /can not be less than (previous|status)/.test(message);
}

function explainCause({ field, message = '' }: Cause): string {
  // The message itself would print the field's whole value, in Go's syntax.
  if (IMMUTABLE.test(message)) return `${field} can't be changed on a live object.`;
  return `${field && field !== '<nil>' ? `${field}: ` : ''}${message.replace(/\.$/, '')}.`;
}

function explainMistakes(problems: readonly string[]): string {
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
