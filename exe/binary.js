// The entry point of the single executable, which has the CLI's bundles as assets.
const { getRawAsset } = require('node:sea');
const { startCli } = require('./load.js');

startCli((name) => Buffer.from(getRawAsset(name)), process.execPath);
