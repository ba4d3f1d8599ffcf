import { homedir } from 'node:os';
import { join, posix, win32 } from 'node:path';
import { expect } from 'chai';
import { defaultKubeconfig } from '../../lib/kube/config/kubeconfig.ts';
import { filesOfProgram, isProgramPath, withForwardSlashes } from '../../lib/util/platform.ts';
import { folderWith } from '../support/files.ts';

describe('only on Windows', () => {
  it('a backslash separates folders', () => {
    const path = String.raw`config\web.yaml`;
    expect([win32, posix].map((each) => withForwardSlashes(path, each))).to.eql(['config/web.yaml', path]);
    expect([win32, posix].map((each) => isProgramPath(String.raw`bin\check`, each))).to.eql([true, false]);
    expect(['./check', 'check'].map((program) => isProgramPath(program, win32))).to.eql([true, false]);
  });

  it("a program's path may lack a suffix of PATHEXT", () => {
    const files = [win32, posix].map((each) => filesOfProgram('bin/check', each, { PATHEXT: '.EXE;.CMD;' }));
    expect(files).to.eql([['bin/check', 'bin/check.EXE', 'bin/check.CMD'], ['bin/check']]);
  });

  it('the default kubeconfig is in the first home folder that has one', () => {
    const [empty, drive] = [folderWith({}), folderWith({ 'me/.kube/config': '' })];
    const env = { HOME: empty, HOMEDRIVE: drive, HOMEPATH: '/me' };
    expect(defaultKubeconfig('win32', env)).to.equal(join(drive, 'me/.kube/config'));
    expect(defaultKubeconfig('win32', { HOME: empty })).to.equal(join(homedir(), '.kube/config'));
    expect(defaultKubeconfig('darwin', env)).to.equal(join(homedir(), '.kube/config'));
  });
});
