import { spawnSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { isInCrdsFolder } from '../../lib/input/files.ts';
import { renderChart } from '../../lib/input/sources/chart.ts';
import { runProgram } from '../../lib/input/sources/program.ts';
import { eventually } from '../sandbox/eventually.ts';
import { folderWith } from '../support/files.ts';

describe('a program that davit runs', () => {
  /** A process that nobody has reaped yet is listed with the state Z. */
  const isRunning = (pid) => /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString());

  it('is killed with its children and grandchildren when it is stopped, but a daemon is spared', async () => {
    const cwd = folderWith({});
    const script = `(sleep 30 & echo $! > daemon); sh -c 'sleep 30 & echo $0 $$ $! > tree; wait' $$ & wait`;
    const stop = new AbortController();
    const ended = runProgram('sh', ['-c', script], { path: '', cwd, signal: stop.signal }).catch((error) => error);
    const pidsIn = (file) => readFileSync(join(cwd, file), 'utf8').match(/\d+/g);
    await eventually(() => expect(pidsIn('tree')).to.have.length(3));
    const [daemon] = pidsIn('daemon');
    try {
      expect(pidsIn('tree').every(isRunning)).to.equal(true);
      stop.abort();
      expect(await ended).to.equal(stop.signal.reason);
      await eventually(() => expect(pidsIn('tree').filter(isRunning)).to.eql([]), 2000);
      expect(isRunning(daemon)).to.equal(true);
    } finally {
      process.kill(Number(daemon));
    }
  });

  it('may be a Helm that writes the path of a CRD with backslashes, as on Windows', async () => {
    const bin = folderWith({ helm: String.raw`#!/bin/sh${'\n'}printf '%s\n' --- '# Source: shop\crds\a.yaml' 'a: 1'` });
    chmodSync(join(bin, 'helm'), 0o755);
    const { PATH } = process.env;
    process.env.PATH = bin;
    const chart = { path: 'shop', releaseName: 'shop', values: {}, pairs: {} };
    const { locate } = await renderChart(chart, { namespace: 'shop', isUpgrade: false }, {}).finally(
      () => (process.env.PATH = PATH),
    );
    expect(locate(2)).to.equal('shop/crds/a.yaml').and.satisfy(isInCrdsFolder);
  });
});
