// Gets the CLI started quickly. Start-up is most of a short run.
const { readFileSync, renameSync, rmSync, statSync, writeFileSync } = require('node:fs');
const { Script } = require('node:vm');
const { crc32 } = require('node:zlib');

const BUNDLE = require.resolve('../dist/cli.cjs');
const CHECKSUM_BYTES = 4;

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

/** Covers the file's name too, so that a cache that was made for another Node or bundle doesn't pass. */
function checksumOf(path, data) {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(crc32(data, crc32(path.slice(BUNDLE.length))));
  return checksum;
}

/** Returns the cache if it is intact. V8's release builds don't check that, and crash on a damaged one. */
function readCache(path) {
  if (!statSync(path).isFile()) return undefined;
  const file = readFileSync(path);
  const data = file.subarray(0, -CHECKSUM_BYTES);
  return checksumOf(path, data).equals(file.subarray(-CHECKSUM_BYTES)) ? data : undefined;
}

/** Replaces whatever is at `path`, even a folder. Other runs never see a half-written file. */
function writeCache(path, data) {
  const draft = `${path}.${process.pid}`;
  try {
    writeFileSync(draft, Buffer.concat([data, checksumOf(path, data)]));
    rmSync(path, { recursive: true, force: true });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Uses V8's code cache. That holds the functions that have run, so each command's first success makes its own. */
exports.loadBundle = (word = '') => {
  const path = cachePathFor(/^[a-z-]+$/.test(word) ? word : '');
  const cachedData = ignoringFailure(() => readCache(path));
  const source = `(function (module, require, __filename) {${readFileSync(BUNDLE, 'utf8')}\n})`;
  const script = new Script(source, { filename: BUNDLE, cachedData });
  const save = () => writeCache(path, script.createCachedData());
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
