import * as v from 'valibot';

// The building blocks of the schemas in options.ts.

/** How an option is written on the command line. An option without one exists only in the library. */
export interface Flag {
  readonly help: string;
  /** What the usage calls the flag's value. A switch has none. With `...` at its end, the flag takes a list. */
  readonly value?: string;
  readonly short?: string;
  /** The command line needs the flag, although the library can do without the option. */
  readonly isRequired?: boolean;
  /** Turns the flag's text into the option's value, if the two differ. */
  readonly parse?: (text: string) => unknown;
}

type Schema<Value> = v.GenericSchema<Value>;

export function withFlag<Value>(schema: Schema<Value>, flag: Flag): Schema<Value> {
  return v.pipe(schema, v.description(flag.help), v.metadata({ flag }));
}

export function flagOf(schema: v.GenericSchema): Flag | undefined {
  const { wrapped = schema } = schema as Partial<v.OptionalSchema<v.GenericSchema, unknown>>;
  return (v.getMetadata(wrapped) as { flag?: Flag }).flag;
}

// The message of a type completes the sentence "The option NAME must be …". The message of a check stands on its own.

export const text: Schema<string> = v.string('a string');

const STRINGS = 'a list of strings';
export const texts: Schema<readonly string[]> = v.array(v.string(STRINGS), STRINGS);

const SECONDS = 'a number of seconds, 0 or more';
export const seconds: Schema<number> = v.pipe(v.number(SECONDS), v.minValue(0, SECONDS));

/** A whole number in this range, for the flag of this name. */
export function integer(flag: string, minimum: number, maximum = Infinity): Schema<number> {
  const range = maximum === Infinity ? `, ${minimum} or more` : ` from ${minimum} to ${maximum}`;
  const isInRange = (value: number): boolean => Number.isSafeInteger(value) && value >= minimum && value <= maximum;
  return checked(v.number('a number'), (value) =>
    isInRange(value) ? undefined : `${flag} takes a whole number${range}.`,
  );
}

export function optionalInteger(schema: Schema<number>, help: string): v.OptionalSchema<Schema<number>, undefined> {
  return v.optional(
    withFlag(schema, { value: 'n', help, parse: (digits) => (/^\d+$/.test(digits) ? Number(digits) : -1) }),
  );
}

export function callback<Callback>(): Schema<Callback> {
  return v.custom<Callback>((value) => typeof value === 'function', 'a function');
}

/** Adds a check to a type. `problemWith` returns a whole sentence, or nothing if the value is valid. */
export function checked<Value>(
  schema: Schema<Value>,
  problemWith: (value: Value) => string | undefined,
): Schema<Value> {
  const check = v.check<Value, v.ErrorMessage<v.CheckIssue<Value>>>(
    (value) => problemWith(value) === undefined,
    ({ input }) => problemWith(input) ?? '',
  );
  return v.pipe(schema, check);
}

export function toggle(help: string, isOn = false): v.OptionalSchema<Schema<boolean>, boolean> {
  return v.optional(withFlag(v.boolean('true or false'), { help }), isOn);
}

export function optional<Value>(
  schema: Schema<Value>,
  value: string,
  help: string,
): v.OptionalSchema<Schema<Value>, undefined> {
  return v.optional(withFlag(schema, { value, help }));
}

export function listOf(
  schema: Schema<readonly string[]>,
  value: string,
  help: string,
  byDefault: readonly string[] = [],
): v.OptionalSchema<Schema<readonly string[]>, readonly string[]> {
  return v.optional(withFlag(schema, { value: `${value}...`, help }), byDefault);
}
