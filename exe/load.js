// Starts the CLI quickly. Start-up takes most of the time of a short run.
const { readFileSync, renameSync, rmSync, statSync, writeFileSync } = require('node:fs');
const { Script } = require('node:vm');
const { crc32 } = require('node:zlib');

const BUNDLE = require.resolve('../dist/cli.cjs');
const CHECKSUM_BYTES = 4;

/**
 * Returns a cache path that is specific to this Node binary and this bundle. V8 accepts a cache from another build of
 * Node, and can then crash.
 */
function cachePathFor(command) {
  const stamps = [process.execPath, BUNDLE]
    .map((path) => statSync(path))
    .map(({ size, mtimeMs }) => `${size}-${mtimeMs}`);
  return `${BUNDLE}-${command}-${process.version}-${stamps.join('-')}.cache`;
}

/** Returns undefined if `action` throws. Without a cache, as in a read-only folder, davit only starts more slowly. */
function ignoringFailure(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Returns a checksum of the data and the file's name, so that a cache made for another Node or bundle is rejected. */
function checksumOf(path, data) {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(crc32(data, crc32(path.slice(BUNDLE.length))));
  return checksum;
}

/** Returns the cache if it is intact. V8's release builds don't check that, and crash on a corrupt one. */
function readCache(path) {
  if (!statSync(path).isFile()) return undefined;
  const file = readFileSync(path);
  const data = file.subarray(0, -CHECKSUM_BYTES);
  return checksumOf(path, data).equals(file.subarray(-CHECKSUM_BYTES)) ? data : undefined;
}

/** Writes the cache atomically, so that other runs never see half a file. It replaces even a folder at `path`. */
function writeCache(path, data) {
  const temporaryPath = `${path}.${process.pid}`;
  try {
    writeFileSync(temporaryPath, Buffer.concat([data, checksumOf(path, data)]));
    rmSync(path, { recursive: true, force: true });
    renameSync(temporaryPath, path);
  } finally {
    rmSync(temporaryPath, { force: true });
  }
}

/**
 * Loads the bundle with V8's code cache. A cache holds only the functions that have run, so each command writes its own
 * at its first success.
 */
exports.loadBundle = (command = '') => {
  const path = cachePathFor(/^[a-z-]+$/.test(command) ? command : '');
  const cachedData = ignoringFailure(() => readCache(path));
  const source = `(function (module, require, __filename) {${readFileSync(BUNDLE, 'utf8')}\n})`;
  const script = new Script(source, { filename: BUNDLE, cachedData });
  const save = () => writeCache(path, script.createCachedData());
  if (!cachedData || script.cachedDataRejected) process.once('exit', (code) => code === 0 && ignoringFailure(save));
  const bundle = { exports: {} };
  script.runInThisContext()(bundle, require, BUNDLE);
  return bundle.exports;
};
