import { refuseReservedCharacters } from '../../text.ts';
import { asText } from '../helper-result.ts';
import { type Helper, type Helpers, mapFromPairs } from './helper.ts';

/** The helpers that read something other than the bindings. */
export const SOURCE_HELPERS: Helpers = {
  file: { usage: 'PATH', call: ([name], { readFile }) => readFile(asText(name)) },
  files: {
    usage: 'PATTERN',
    // A loop over a mistyped pattern would render nothing, and its objects would be pruned.
    whenMissing: 'no file matches the pattern. If that is fine, write (default (files PATTERN) (list))',
    call([pattern], { findFiles }) {
      const paths = findFiles(asText(pattern));
      return paths.length === 0 ? undefined : paths;
    },
  },
  env: {
    usage: 'NAME',
    whenMissing: 'the environment variable is not set. Set it, or use default',
    call([name]) {
      const value: unknown = process.env[asText(name)];
      return typeof value === 'string' ? refuseReservedCharacters(value, 'the variable') : undefined;
    },
  },
  include: rendering('text'),
  partial: rendering('value'),
};

function rendering(form: 'text' | 'value'): Helper {
  return {
    usage: 'NAME [KEY=VALUE] …',
    takesNamed: true,
    call: ([name, ...pairs], { renderPartial }) => renderPartial(asText(name), mapFromPairs(pairs), form),
  };
}
