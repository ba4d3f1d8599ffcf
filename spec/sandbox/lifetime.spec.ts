import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { eventually } from './eventually.ts';
import { locatePrograms } from './programs/locate.ts';

// Processes are found through /proc.
(process.platform === 'linux' ? describe : describe.skip)('a sandbox leaves nothing behind', () => {
  let root: string;
  let parent: ChildProcess;

  beforeEach(async function () {
    this.timeout('10m');
    root = mkdtempSync(join(tmpdir(), 'davit-lifetime-'));
    for (const folder of ['bin', 'home', 'tmp']) mkdirSync(join(root, folder));
    for (const [name, path] of Object.entries(await locatePrograms({ env: process.env }))) {
      if (name === 'kube-apiserver') writeScript(name, `exec '${path}' "$@"`);
      else symlinkSync(path, join(root, 'bin', name));
    }
  });

  afterEach(() => {
    parent.kill('SIGKILL');
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });

  function writeScript(name: string, body: string): void {
    rmSync(join(root, 'bin', name), { force: true });
    writeFileSync(join(root, 'bin', name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  }

  function startParent() {
    const PATH = [join(root, 'bin'), process.env.PATH].join(delimiter);
    const env = { PATH, HOME: join(root, 'home'), TMPDIR: join(root, 'tmp') };
    return (parent = spawn(process.execPath, [join(import.meta.dirname, 'main.ts')], { env }));
  }

  // Every descendant inherits this spec's TMPDIR.
  function programs(): string[] {
    return readdirSync('/proc').flatMap((pid) => {
      try {
        const isOurs = readFileSync(`/proc/${pid}/environ`, 'utf8').includes(`TMPDIR=${root}`);
        return isOurs ? [readFileSync(`/proc/${pid}/comm`, 'utf8').trim()] : [];
      } catch {
        return [];
      }
    });
  }

  function expectNothingLeft(): Promise<void> {
    return eventually(() => {
      expect(programs()).to.eql([]);
      expect(readdirSync(join(root, 'tmp'))).to.eql([]);
      expect(readdirSync(join(root, 'home'))).to.eql([]);
    });
  }

  it('when its parent is killed', async () => {
    const [banner] = await once(startParent().stdout, 'data');
    expect(String(banner)).to.include('export KUBECONFIG=');
    expect(programs()).to.include.members(['etcd', 'kube-apiserver', 'kube-scheduler']);
    parent.kill('SIGKILL');
    await expectNothingLeft();
  });

  it('when its start is interrupted', async () => {
    startParent();
    await eventually(() => expect(programs()).to.include('etcd'));
    parent.kill('SIGINT');
    await expectNothingLeft();
  });

  it("when its start fails, and shows the program's log", async () => {
    writeScript('etcd', 'echo no space left; exit 3');
    expect(await text(startParent().stderr)).to.include(
      "etcd ended (exit code 3). The end of etcd's log:\nno space left",
    );
    await expectNothingLeft();
  });
});
