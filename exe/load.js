// Starts the CLI from its bundles, with the code caches that the build has made. Start-up is most of a short run.
const { Script } = require('node:vm');
const { crc32 } = require('node:zlib');

const CHECKSUM_BYTES = 4;

/**
 * Returns a checksum that ties a cache to its source and to this build of Node. V8 itself can accept a cache that is
 * corrupt or was made by another build, and then crash.
 */
function checksumOf(source, cache) {
  const node = JSON.stringify([process.platform, process.versions, process.config]);
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(crc32(cache, crc32(source, crc32(node))));
  return checksum;
}

/** Returns a bundle's cache if it is intact and fits. Without it, davit only starts more slowly. */
function readCache(read, name, source) {
  try {
    const file = read(`${name}.cache`);
    const cache = file.subarray(0, -CHECKSUM_BYTES);
    return checksumOf(source, cache).equals(file.subarray(-CHECKSUM_BYTES)) ? cache : undefined;
  } catch {
    return undefined;
  }
}

exports.withChecksum = (source, cache) => Buffer.concat([cache, checksumOf(source, cache)]);

/** Compiles a bundle. `read` returns the bytes of a file of dist/cli/. */
exports.compileBundle = (read, name) => {
  const source = read(name);
  return new Script(source.toString(), { filename: `davit/${name}`, cachedData: readCache(read, name, source) });
};

/** Runs the command line. The package's data files are looked for from `filename`. */
exports.startCli = (read, filename) => {
  const modules = new Map();
  const load = (name) => {
    const module = { exports: {} };
    exports.compileBundle(read, name).runInThisContext()(module, requireFromBundle, filename);
    return module.exports;
  };
  const requireFromBundle = (id) =>
    id.startsWith('./') ? modules.getOrInsertComputed(id.slice(2), load) : require(id);
  void requireFromBundle('./main.js').main(process.argv.slice(2));
};
