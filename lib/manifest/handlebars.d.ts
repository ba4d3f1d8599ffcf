// The parser alone: the package's main file also loads a code generator and source maps, which davit doesn't use.
declare module 'handlebars/dist/cjs/handlebars/compiler/base.js' {
  export const parse: typeof import('handlebars').parse;
}
