/** These stand for tags while the YAML around them is examined. Templates can't contain these characters. */
export const [VALUE_TAG, SILENT_TAG] = ['\uFDD1', '\uFDD2'];

/** Where a printed value stands in the YAML. */
export interface Position {
  /** The white space that starts its line. */
  readonly indent: string;
  /** Whether nothing else is on its line. */
  readonly isAlone: boolean;
  /** Whether it is inside a string of several lines, such as a `|` block. */
  readonly isInScalar: boolean;
  /** Whether YAML may read it as a whole unquoted value, and so give it a type. */
  readonly mayBeWhole: boolean;
  /** Whether it is certain to be a whole unquoted value. */
  readonly isWhole: boolean;
  /** Whether it follows the `[` or a comma of a list. */
  readonly isInFlowList: boolean;
  readonly isInComment: boolean;
}

/** A string of several lines. */
export interface Scalar {
  /** The column of the key or dash that it belongs to. */
  readonly parentIndent: number;
  /** The number of spaces that YAML removes from each line. */
  indent: number;
  /** Whether blank lines at its end are part of it, as with `|+`. */
  readonly keepsEnd: boolean;
}

const BLOCK_HEADER = /(?:^|[:-]\s)\s*(?:[&!]\S+\s+)?[|>]([-+\d]*)\s*(?:#.*)?$/;
const OPEN_QUOTE = /^[\s-]*(?:[^\s'"#]+:\s+)?(?:'(?:[^']|'')*|"(?:[^"\\]|\\.)*\\?)$/;
const SILENT_LINE = new RegExp(`^[\\s${SILENT_TAG}]*$`);

export function hasContent(line: string): boolean {
  return !SILENT_LINE.test(line);
}

/** Returns, for each line, the string of several lines that is open at its end. Lines without content end none. */
export function scalarsIn(lines: readonly string[]): (Scalar | undefined)[] {
  let scalar: Scalar | undefined;
  return lines.map((masked) => {
    if (!hasContent(masked)) return scalar;
    const line = masked.replaceAll(SILENT_TAG, '');
    const indent = line.search(/\S/);
    if (scalar && indent > scalar.parentIndent) {
      scalar.indent = Math.min(scalar.indent, indent);
      return scalar;
    }
    const header = line[indent] === '#' ? null : BLOCK_HEADER.exec(line);
    const parentIndent = line.includes(': ') ? line.search(/[^\s-]/) : indent;
    const keepsEnd = header?.[1]?.includes('+') ?? false;
    scalar = header || OPEN_QUOTE.test(line) ? { parentIndent, indent: Infinity, keepsEnd } : undefined;
    return scalar;
  });
}

/** Returns the position of each VALUE_TAG. */
export function positionsIn(masked: string): Position[] {
  const lines = masked.split('\n');
  const scalars = scalarsIn(lines);
  return lines.flatMap((line, row) => {
    const isInScalar = scalars[row] !== undefined && scalars[row] === scalars[row - 1];
    return [...line.matchAll(new RegExp(VALUE_TAG, 'g'))].map(({ index }) =>
      positionBetween(line.slice(0, index), line.slice(index + 1), isInScalar),
    );
  });
}

function positionBetween(before: string, after: string, isInScalar: boolean): Position {
  const startsValue = /(^|[:-] |[[{,])\s*$/.test(before) || before.endsWith(SILENT_TAG);
  const endsValue = /^(\s*($|[,\]}])|\s+#|:\s)/.test(after) || after.startsWith(SILENT_TAG);
  return {
    indent: /^[ \t]*/.exec(before)?.[0] ?? '',
    isAlone: (before + after).trim() === '',
    isInScalar,
    isInComment: !isInScalar && /^([^'"]*\s)?#/.test(before),
    mayBeWhole: !isInScalar && startsValue && endsValue,
    isWhole: !isInScalar && /^[\s-]*([^\s'"#]+:\s+)?$/.test(before) && /^\s*(\s#.*)?$/.test(after),
    isInFlowList: /^[\s-]*([^\s'"#]+:\s+)?\[/.test(before) && /[[,]\s*$/.test(before) && !isInScalar,
  };
}
