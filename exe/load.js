// Gets the CLI started quickly. Start-up is most of a short run.
const { readFileSync, renameSync, statSync, writeFileSync } = require('node:fs');
const { Script } = require('node:vm');

const BUNDLE = require.resolve('../dist/cli.cjs');

/** V8 accepts a cache from another build of Node, and can then crash. So the name pins both Node and the bundle. */
function cachePathFor(command) {
  const stamps = [process.execPath, BUNDLE]
    .map((path) => statSync(path))
    .map(({ size, mtimeMs }) => `${size}-${mtimeMs}`);
  return `${BUNDLE}-${command}-${process.version}-${stamps.join('-')}.cache`;
}

/** Without a cache, as in a folder that can't be written to, davit only starts more slowly. */
function ignoringFailure(access) {
  try {
    return access();
  } catch {
    return undefined;
  }
}

/** Uses V8's code cache. That holds the functions that have run, so each command's first success makes its own. */
exports.loadBundle = (word = '') => {
  const path = cachePathFor(/^[a-z-]+$/.test(word) ? word : '');
  const cachedData = ignoringFailure(() => readFileSync(path));
  const source = `(function (module, require, __filename) {${readFileSync(BUNDLE, 'utf8')}\n})`;
  const script = new Script(source, { filename: BUNDLE, cachedData });
  const save = () => {
    writeFileSync(`${path}.${process.pid}`, script.createCachedData(), { flush: true });
    renameSync(`${path}.${process.pid}`, path);
  };
  if (!cachedData || script.cachedDataRejected) process.once('exit', (code) => code === 0 && ignoringFailure(save));
  const bundle = { exports: {} };
  script.runInThisContext()(bundle, require, BUNDLE);
  return bundle.exports;
};

/** Node parses its root certificates for the first TLS context, needed or not. Another core can do that meanwhile. */
exports.warmUpTls = () => {
  if (require('node:os').availableParallelism() < 2) return;
  const { Worker } = require('node:worker_threads');
  const options = { eval: true, execArgv: [], env: {}, stdout: true, stderr: true };
  ignoringFailure(() => new Worker("require('node:tls').createSecureContext()", options).on('error', () => {}).unref());
};
