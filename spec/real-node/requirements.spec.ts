import { expect } from 'chai';
import { unmetRequirements } from './requirements.ts';

describe("the real node's requirements", () => {
  const suitable = { isRoot: true, architecture: 'x64', osRelease: 'VERSION_ID="12"\nID=debian\n', has: () => true };
  const unmetBy = (differences) => unmetRequirements({ ...suitable, ...differences }).join('\n');

  it('are met by root on Debian 12 with every program', () => {
    expect(unmetRequirements(suitable)).to.eql([]);
  });

  it('include root', () => {
    expect(unmetBy({ isRoot: false })).to.include('needs root');
  });

  it('name the operating system if it is not Debian, and then suggest no Debian packages', () => {
    const osRelease = 'PRETTY_NAME="Ubuntu 24.04"\nVERSION_ID="24.04"\nID=ubuntu\nID_LIKE=debian\n';
    const unmet = unmetBy({ osRelease, has: () => false });
    expect(unmet).to.include('needs Debian 12').and.include('Ubuntu 24.04').and.not.include('apt-get');
  });

  it('name the packages of the missing programs, each once', () => {
    const unmet = unmetBy({ has: (program) => ['ip', 'mke2fs'].includes(program) });
    expect(unmet).to.match(/apt-get install .* qemu-system-x86 util-linux$/);
  });
});
