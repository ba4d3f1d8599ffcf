import type { Problem } from '../errors.ts';
import { refuseReservedCharacters } from '../input/text.ts';
import { isBlank, readErb, TEXT } from './erb.ts';
import { formatComment } from './expressions/format.ts';
import { layOut } from './layout.ts';
import { type RubyParser, statementsOf } from './ruby.ts';
import type { Conversion, Project, Scope } from './scope.ts';
import { commentsBefore, convertStatements } from './statements.ts';

export interface ErbFile {
  readonly path: string;
  readonly text: string;
  readonly partialName?: string;
}

export interface ConvertedTemplate {
  readonly text: string;
  readonly problems: readonly Problem[];
  readonly warnings: readonly string[];
  /** The partials that it calls. Undefined stands for a name that is computed. */
  readonly partials: ReadonlySet<string | undefined>;
}

const MAX_RUBY_LENGTH = 2 ** 20;

/** Converts one ERB template to Handlebars. */
export function convertTemplate(
  { path, text, partialName }: ErbFile,
  parse: RubyParser,
  project: Project,
): ConvertedTemplate {
  const source = refuseReservedCharacters(text, path).replaceAll(/\r\n?/g, '\n');
  const giveUp = (line: number, message: string): ConvertedTemplate => ({
    text: `{{unconverted "the whole file"}}\n${formatComment(source)}\n`,
    problems: [{ file: path, line, message: `${message}.` }],
    warnings: [],
    partials: new Set(),
  });
  const erb = readErb(source);
  if (erb.unclosedLine !== undefined) return giveUp(erb.unclosedLine, 'an ERB tag is not closed');
  if (erb.ruby.length > MAX_RUBY_LENGTH) return giveUp(1, 'the template has more than 1 MiB of Ruby');
  const { value: program, errors, comments } = parse(erb.ruby);
  // The parser's own message could quote a value.
  if (errors[0]) return giveUp(errors[0].location.startLine(), 'the Ruby has a syntax error');

  const written = comments.map(({ location }) => ({
    offset: location.startOffset,
    line: location.startLine(),
    code: location.slice(),
  }));
  const file: Conversion = {
    project,
    erb,
    path,
    partialName,
    methods: new Map(),
    tags: [],
    problems: [],
    partials: new Set(),
    comments: written.map(({ offset, code }) => ({ offset, text: code.replace(/^#|; __\w+\(.*/gs, '') })),
  };
  const scope: Scope = { file, locals: new Map(), loops: 0 };
  const draft = convertStatements(statementsOf(program.statements), scope) + commentsBefore(Infinity, scope);
  const hidesText = (code: string): boolean =>
    !isBlank(erb.texts[Number(new RegExp(`${TEXT}\\((\\d+)`).exec(code)?.[1])] ?? '');
  return {
    text: (file.contextName ? `{{let ${file.contextName}=this}}\n` : '') + layOut(draft, file.tags),
    problems: file.problems.map(({ line, message }) => ({ file: path, line, message: `${message}.` })),
    warnings: written
      .filter(({ code }) => hidesText(code))
      .map(
        ({ line }) =>
          `${path}:${line}: in ERB, "<% # … %>" also comments out the text up to the next tag. krane left that text out, and so does the result.`,
      ),
    partials: file.partials,
  };
}
