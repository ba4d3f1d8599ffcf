import type { ApiError, Cause } from './api-error.ts';

const IMMUTABLE = /immutable|may not (be )?change|cannot change|updates to \w+ spec for fields other than/;
const MALFORMED = /^failed to create typed patch object \([^)]*\): (errors:\s+)?/;

/**
 * Matches errors that mean server-side apply can't identify a list's items by key. The server can still store such a
 * list.
 */
const UNKEYED_LIST = /duplicate entries|associative list|element \d+: /;

/**
 * Returns the ways in which the request's body violates the schema. The server responds to these with 500, but they are
 * mistakes in the input.
 */
export function schemaErrorsOf({ message }: ApiError): string[] {
  if (!MALFORMED.test(message)) return [];
  const problems = message.replace(MALFORMED, '').split(/\n\s*/);
  return problems.filter((problem) => !UNKEYED_LIST.test(problem));
}

export function isImmutableFieldError(error: ApiError): boolean {
  return IMMUTABLE.test(error.message);
}

/** Returns the error's message, reduced to the fields at fault. */
export function explainApiError(error: ApiError): string {
  const schemaErrors = schemaErrorsOf(error);
  if (schemaErrors.length > 0) return explainSchemaErrors(schemaErrors);
  const causes = error.status === 422 ? error.causes.filter(({ message }) => message) : [];
  if (causes.length === 0) return error.message;
  return explainCauses(causes);
}

export function explainCauses(causes: readonly Cause[]): string {
  return [...new Set(causes.map(explainCause))].join(' ');
}

/** Checks whether the value is valid for a new object, and is rejected only as a change to the live one. */
export function isRejectedOnlyAsUpdate({ message = '' }: Cause): boolean {
  return IMMUTABLE.test(message) || /can not be less than (previous|status)/.test(message);
}

function explainCause({ field, message = '' }: Cause): string {
  // The server's message would print the field's whole value, in Go syntax.
  if (IMMUTABLE.test(message)) return `${field} can't be changed on a live object.`;
  const sentence = `${message.replace(/\.$/, '')}.`;
  return field && field !== '<nil>' ? `${field}: ${sentence}` : sentence;
}

function explainSchemaErrors(problems: readonly string[]): string {
  const explain = (problem: string): string =>
    problem
      .replace(/^\./, '')
      .replace(/: field not declared in schema$/, ' is not a field of this kind')
      .replace(/: expected string, got .*$/, ' must be a string. Put it in quotes')
      .replace(
        /: expected (numeric|boolean|list|map)\b.*$/,
        (_, type: string) => ` must be a ${type === 'numeric' ? 'number' : type}`,
      );
  return `${problems.map(explain).join('. ')}.`;
}
