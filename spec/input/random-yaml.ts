import * as fc from 'fast-check';

/** Unquoted scalars that look like numbers. Some are numbers and some are strings. */
export const numberLike = fc
  .string({ unit: fc.constantFrom(...'0011789._-+eExXobaf:'.split(''), '0x', '0o', '0b', '4294967296'), maxLength: 6 })
  .filter((text) => text !== '-' && !text.endsWith(':'));

const word = fc.constantFrom(...'a b web é 日本 yes Off ~ null 0644 1e3 1.10 a#b a:b -x 50% <a> x/y'.split(' '));
const words = fc.array(word, { minLength: 1, maxLength: 3 });
const comment = fc.constantFrom('', '', ' # note', '\t# a: b', '  ');
const entriesOf = (value: fc.Arbitrary<string>) =>
  fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c', 'no', '12', '"d e"', "'on'"), value), {
    minLength: 1,
    maxLength: 3,
  });

const oneLine = fc.oneof(
  words.map((parts) => parts.join(' ')),
  fc.string({ unit: fc.constantFrom('a', ' ', "''", '"', '\\', '#', ': ', '\t') }).map((text) => `'${text}'`),
  fc
    .string({ unit: fc.constantFrom('a', ' ', "'", '\\"', '\\\\', '\\n', '\\t', '\\u00e9', '#') })
    .map((text) => `"${text}"`),
);

const severalLines = fc.oneof(
  fc
    .tuple(fc.constantFrom('', '"', "'"), words, fc.constantFrom('\n', '\n\n', ' \n  '))
    .map(([quote, parts, gap]) => quote + parts.join(gap) + quote),
  fc
    .tuple(
      fc.constantFrom('|', '|-', '|+', '>', '>-', '>+'),
      comment,
      fc.array(fc.constantFrom('a b', '', '  c', '# d', '- e: f', 'g ', '\th', '---')),
    )
    .map(([style, note, lines]) => [style + note, 'first', ...lines].join('\n')),
);

const indented = (text: string, width = 2): string => text.replaceAll('\n', `\n${' '.repeat(width)}`);

const { block } = fc.letrec<{ flow: string; block: string }>((tie) => ({
  flow: fc.oneof(
    { maxDepth: 2 },
    oneLine,
    fc.array(tie('flow'), { maxLength: 3 }).map((items) => `[${items.join(', ')}]`),
    entriesOf(tie('flow')).map((entries) => `{ ${entries.map((entry) => entry.join(': ')).join(',\n')} }`),
  ),
  block: fc.oneof(
    { maxDepth: 3, depthSize: 'max' },
    fc.tuple(tie('flow'), comment).map((parts) => parts.join('')),
    severalLines,
    fc
      .array(tie('block'), { minLength: 1, maxLength: 3 })
      .map((items) => items.map((item) => `\n- ${indented(item)}`).join('')),
    fc
      .tuple(entriesOf(tie('block')), fc.integer({ min: 1, max: 4 }))
      .map(([entries, width]) => entries.map(([key, value]) => `\n${key}: ${indented(value, width)}`).join('')),
  ),
}));

/** A YAML value in any style, to be placed after a top-level `key:`. */
export const yamlValue = block.map((text) => indented(text));
