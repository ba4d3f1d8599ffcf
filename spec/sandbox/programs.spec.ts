import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { createServer, type Server } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { expect } from 'chai';
import { listenOnLoopback } from './loopback.ts';
import { ARCHITECTURE, ETCD_RELEASE } from './programs/download.ts';
import { locatePrograms, locateTool, locateToolsPath } from './programs/locate.ts';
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
      sites: {
        kubernetes: `${siteUrl}/kubernetes`,
        etcd: `${siteUrl}/etcd`,
        helm: `${siteUrl}/helm`,
        kustomize: `${siteUrl}/kustomize`,
        sops: `${siteUrl}/sops`,
        age: `${siteUrl}/age`,
      },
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

  const [os, arch] = [process.platform, ARCHITECTURE];
  const tools = [
    {
      name: 'helm',
      executable: 'helm',
      condaPackage: 'kubernetes-helm=4.2.0',
      reports: 'v4.0.1+g1234567',
      file: `/helm/helm-v4.2.0-${os}-${arch}.tar.gz`,
      checksums: `/helm/helm-v4.2.0-${os}-${arch}.tar.gz.sha256sum`,
      member: `${os}-${arch}/helm`,
    },
    {
      name: 'kustomize',
      executable: 'kustomize',
      condaPackage: 'kustomize=5.8.1',
      reports: 'v5.4.0',
      file: `/kustomize/kustomize%2Fv5.8.1/kustomize_v5.8.1_${os}_${arch}.tar.gz`,
      checksums: '/kustomize/kustomize%2Fv5.8.1/checksums.txt',
      member: 'kustomize',
    },
    {
      name: 'sops',
      executable: 'sops',
      condaPackage: 'go-sops=3.13.1',
      reports: 'sops 3.9.0',
      file: `/sops/v3.13.1/sops-v3.13.1.${os}.${arch}`,
      checksums: '/sops/v3.13.1/sops-v3.13.1.checksums.txt',
      member: undefined,
    },
    {
      name: 'age',
      executable: 'age-keygen',
      condaPackage: 'age=1.3.1',
      reports: '(devel)',
      file: `/age/v1.3.1/age-v1.3.1-${os}-${arch}.tar.gz`,
      checksums: undefined,
      member: 'age/age-keygen',
    },
  ] as const;

  for (const { name, executable, condaPackage, reports, file, checksums, member } of tools) {
    describe(`include ${name}, which`, () => {
      const find = (env?: NodeJS.ProcessEnv) => locateTool(name, search(env));

      function publish(): void {
        writeScript(member ?? executable, `echo ${name}`);
        const content = member
          ? execFileSync('tar', ['-czf', '-', '-C', root, member])
          : readFileSync(join(root, executable));
        published.set(file, content);
        if (checksums)
          published.set(checksums, `${sha256('')}  ${basename(file)}.sbom\n${sha256(content)}  ${basename(file)}\n`);
      }

      it('is taken from PATH', async () => {
        writeScript(`bin/${executable}`, `echo '${reports}'`);
        expect(await find()).to.equal(join(root, 'bin', executable));
      });

      it('is otherwise installed once from conda-forge', async () => {
        putCondaOnPath('micromamba', `touch ${executable}`);
        expect(await find()).to.equal(await find());
        expect(announcements).to.have.length(1);
        expect(readFileSync(join(root, 'arguments'), 'utf8')).to.include(`-c conda-forge ${condaPackage}`);
      });

      it('has the requested version', async () => {
        const variable = `DAVIT_SANDBOX_${name.toUpperCase()}_VERSION`;
        writeScript(`bin/${executable}`, `echo '${reports}'`);
        putCondaOnPath('micromamba', `touch ${executable}`);
        expect(await find({ [variable]: 'v4.1.3' })).to.include(`davit/${name}-4.1.3-`);
        expect(await failureOf(find({ [variable]: '4' }))).to.include(`Set ${variable} to one like`);
      });

      it('is downloaded as a last resort, ready to run', async () => {
        publish();
        expect(execFileSync(await find()).toString()).to.equal(`${name}\n`);
      });

      if (checksums) {
        it('is refused when its checksum is wrong or missing', async () => {
          publish();
          published.set(file, 'something else');
          expect(await failureOf(find())).to.include(`${file} has the SHA-256 checksum`);
          published.set(checksums, '');
          expect(await failureOf(find())).to.include('no published SHA-256 checksum');
          expect(cached()).to.eql([]);
        });
      }
    });
  }

  it('give a PATH with the right tools first, even if an old Helm is beside the others', async () => {
    for (const { executable, reports } of tools) writeScript(`bin/${executable}`, `echo '${reports}'`);
    writeScript('bin/helm', 'echo v3.19.0+g1234567');
    putCondaOnPath('micromamba', 'touch helm');
    const [first, ...rest] = (await locateToolsPath(search())).split(delimiter);
    expect(rest.join(delimiter)).to.equal(search().env.PATH);
    expect(readdirSync(first!)).to.have.members(tools.map(({ executable }) => executable));
    expect(readlinkSync(join(first!, 'helm'))).to.include('davit/helm-4.2.0-');
    expect(readlinkSync(join(first!, 'sops'))).to.equal(join(root, 'bin/sops'));
  });

  it('must have a well-formed version', async () => {
    expect(await failureOf(locate('latest'))).to.include('"latest" is not a Kubernetes version');
  });
});
