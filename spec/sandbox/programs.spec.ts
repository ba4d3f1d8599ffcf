import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'chai';
import { listenOnLoopback } from './loopback.ts';
import { ARCHITECTURE, ETCD_RELEASE } from './programs/download.ts';
import { locateHelm, locatePrograms } from './programs/locate.ts';
import { KUBERNETES_PROGRAMS, PROGRAM_NAMES } from './programs/names.ts';

describe("the sandbox's programs", () => {
  let root: string;
  let site: Server;
  let siteUrl: string;
  let published: Map<string, string | Buffer>;
  let announcements: string[];

  beforeEach(async () => {
    root = mkdtempSync(join(tmpdir(), 'davit-programs-'));
    announcements = [];
    published = new Map();
    site = createServer(({ url }, response) =>
      response.writeHead(published.has(url!) ? 200 : 404).end(published.get(url!)),
    );
    siteUrl = `http://127.0.0.1:${await listenOnLoopback(site)}`;
  });

  afterEach(() => {
    site.close().closeAllConnections();
    rmSync(root, { recursive: true });
  });

  function search(env: NodeJS.ProcessEnv = {}) {
    return {
      env: { PATH: [join(root, 'first'), join(root, 'bin')].join(delimiter), XDG_CACHE_HOME: root, ...env },
      sites: { kubernetes: `${siteUrl}/kubernetes`, etcd: `${siteUrl}/etcd`, helm: `${siteUrl}/helm` },
      announce: (message: string) => announcements.push(message),
    };
  }

  const locate = (version?: string, env?: NodeJS.ProcessEnv) => locatePrograms({ version, ...search(env) });
  const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');
  const failureOf = (promise: Promise<unknown>) => promise.then(() => 'no failure', String);
  const cached = () => readdirSync(join(root, 'davit'));

  function writeScript(path: string, body: string): void {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `#!/bin/sh\nPATH='${process.env.PATH}'\n${body}\n`, { mode: 0o755 });
  }

  function putOnPath(version: string): void {
    for (const name of PROGRAM_NAMES) writeScript(`bin/${name}`, `echo Kubernetes v${version}`);
  }

  function putCondaOnPath(tool: string, lastStep = ''): void {
    writeScript(
      `bin/${tool}`,
      `echo "$@" > '${root}/arguments'
       while [ "$1" != -p ]; do shift; done
       mkdir -p "$2/bin" && cd "$2/bin" && touch ${PROGRAM_NAMES.join(' ')}
       ${lastStep}`,
    );
  }

  describe('on PATH', () => {
    it('are used, with the kubectl beside the API server', async () => {
      putOnPath('1.31.2');
      writeScript('first/kubectl', 'echo v1.31.0');
      expect(await locate()).to.include({ etcd: join(root, 'bin/etcd'), kubectl: join(root, 'bin/kubectl') });
      expect(await locate('1.31')).to.include({ etcd: join(root, 'bin/etcd') });
      expect(announcements).to.eql([]);
    });

    it('are ignored when another version is requested', async () => {
      putOnPath('1.31.2');
      putCondaOnPath('micromamba');
      expect((await locate(undefined, { DAVIT_SANDBOX_VERSION: '1.3' })).etcd).to.include('davit/kubernetes-1.3-');
    });

    it('are ignored when one is missing', async () => {
      putOnPath('1.31.2');
      putCondaOnPath('micromamba');
      rmSync(join(root, 'bin/etcd'));
      expect((await locate()).etcd).to.include('davit/kubernetes-1.34-');
    });
  });

  describe('from conda-forge', () => {
    for (const tool of ['micromamba', 'mamba', 'conda']) {
      it(`are installed once by ${tool}, from no other channel`, async () => {
        putCondaOnPath(tool);
        expect(await locate('1.30')).to.eql(await locate('1.30'));
        expect(announcements).to.have.length(1);
        expect(readFileSync(join(root, 'arguments'), 'utf8')).to.include(
          '--override-channels -c conda-forge kubernetes-server=1.30 kubernetes-client=1.30 etcd',
        );
      });
    }

    it('are not cached when the install is interrupted', async () => {
      putCondaOnPath('micromamba', 'echo disk full >&2; kill -9 $$');
      expect(await failureOf(locate())).to.include('disk full');
      expect(cached()).to.eql([]);
    });

    it('survive concurrent installs, and an abandoned install is cleaned up', async () => {
      putCondaOnPath('micromamba');
      mkdirSync(join(root, 'davit/.installing-old'), { recursive: true });
      utimesSync(join(root, 'davit/.installing-old'), 0, 0);
      const [programs] = await Promise.all([locate(), locate(), locate()]);
      expect(readdirSync(dirname(programs.etcd))).to.have.members([...PROGRAM_NAMES]);
      expect(cached()).to.have.length(1);
    });

    it('are installed in DAVIT_SANDBOX_CACHE', async () => {
      putCondaOnPath('micromamba');
      expect((await locate('1.34', { DAVIT_SANDBOX_CACHE: join(root, 'mine') })).etcd).to.include(join(root, 'mine'));
    });
  });

  (process.platform === 'linux' ? describe : describe.skip)('from the official releases', () => {
    const binaries = `/kubernetes/v1.34.9/bin/linux/${ARCHITECTURE}`;
    const etcdName = `etcd-${ETCD_RELEASE}-linux-${ARCHITECTURE}`;
    const etcdArchive = `/etcd/${ETCD_RELEASE}/${etcdName}.tar.gz`;

    beforeEach(() => {
      published.set('/kubernetes/stable-1.34.txt', 'v1.34.9\n');
      for (const name of KUBERNETES_PROGRAMS) {
        const script = `#!/bin/sh\necho ${name}`;
        published.set(`${binaries}/${name}`, script).set(`${binaries}/${name}.sha256`, sha256(script));
      }
      writeScript(`${etcdName}/etcd`, 'echo etcd');
      const archive = execFileSync('tar', ['-czf', '-', '-C', root, etcdName]);
      const checksums = `${sha256('')}  etcd-${ETCD_RELEASE}-darwin-amd64.zip\n${sha256(archive)}  ${etcdName}.tar.gz\n`;
      published.set(etcdArchive, archive).set(`/etcd/${ETCD_RELEASE}/SHA256SUMS`, checksums);
    });

    for (const version of ['1.34', 'v1.34.9']) {
      it(`are downloaded for ${version}, ready to run`, async () => {
        const programs = await locate(version);
        for (const name of PROGRAM_NAMES) expect(execFileSync(programs[name]).toString()).to.equal(`${name}\n`);
      });
    }

    for (const path of [`${binaries}/kubectl`, etcdArchive]) {
      it(`are refused when ${path} has a wrong checksum`, async () => {
        published.set(path, 'something else');
        expect(await failureOf(locate())).to.include(`${path} has the SHA-256 checksum ${sha256('something else')}`);
        expect(cached()).to.eql([]);
      });
    }

    it('are refused when no checksum is published', async () => {
      published.set(`/etcd/${ETCD_RELEASE}/SHA256SUMS`, '');
      expect(await failureOf(locate())).to.include('no published SHA-256 checksum');
    });

    it('fail for an unknown version with an error that names the URL', async () => {
      expect(await failureOf(locate('1.99'))).to.include('/stable-1.99.txt answered 404');
    });
  });

  describe('include Helm, which', () => {
    const platform = `${process.platform}-${ARCHITECTURE}`;
    const release = `/helm/helm-v4.2.0-${platform}.tar.gz`;

    it('is taken from PATH if its major version is right', async () => {
      writeScript('bin/helm', 'echo v4.0.1+g1234567');
      expect(await locateHelm(search())).to.equal(join(root, 'bin/helm'));
    });

    it('is otherwise installed once from conda-forge', async () => {
      writeScript('bin/helm', 'echo v3.19.0+g1234567');
      putCondaOnPath('micromamba', 'touch helm');
      expect(await locateHelm(search())).to.include('davit/helm-4.2.0-');
      await locateHelm(search());
      expect(announcements).to.have.length(1);
      expect(readFileSync(join(root, 'arguments'), 'utf8')).to.include('-c conda-forge kubernetes-helm=4.2.0');
    });

    it('has the requested version', async () => {
      writeScript('bin/helm', 'echo v4.0.1+g1234567');
      putCondaOnPath('micromamba', 'touch helm');
      expect(await locateHelm(search({ DAVIT_SANDBOX_HELM_VERSION: 'v4.1.3' }))).to.include('davit/helm-4.1.3-');
      expect(await failureOf(locateHelm(search({ DAVIT_SANDBOX_HELM_VERSION: '4' })))).to.include('not a Helm version');
    });

    it('is downloaded as a last resort, and only if its checksum is right', async () => {
      writeScript(`${platform}/helm`, 'echo helm');
      const archive = execFileSync('tar', ['-czf', '-', '-C', root, platform]);
      published.set(`${release}.sha256sum`, `${sha256(archive)}  helm.tar.gz\n`).set(release, 'something else');
      expect(await failureOf(locateHelm(search()))).to.include(`${release} has the SHA-256 checksum`);
      expect(cached()).to.eql([]);
      published.set(release, archive);
      expect(execFileSync(await locateHelm(search())).toString()).to.equal('helm\n');
    });
  });

  it('must have a well-formed version', async () => {
    expect(await failureOf(locate('latest'))).to.include('"latest" is not a Kubernetes version');
  });
});
