import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { folderWith } from '../support/files.ts';
import { type Registry, startRegistry } from './registry.ts';
import { toolsPath } from './tools.ts';

describe("the sandbox's registry", () => {
  const home = folderWith({
    'web/Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0\n',
    'web/templates/web.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web-{{ .Chart.Version }}\n',
  });
  let registry: Registry;

  async function helm(...args: string[]): Promise<string> {
    const env = { PATH: await toolsPath(), HOME: home };
    return (await promisify(execFile)('helm', args, { cwd: home, env })).stdout;
  }

  const template = (version: string) =>
    helm('template', `oci://${registry.host}/charts/web`, '--version', version, '--plain-http');

  before(async () => {
    registry = await startRegistry();
    for (const version of ['1.0.0', '1.1.0']) {
      await helm('package', 'web', '--version', version);
      await helm('push', `web-${version}.tgz`, `oci://${registry.host}/charts`, '--plain-http');
    }
  });

  after(() => registry.stop());

  it('serves the version that Helm asks for', async () => {
    expect(await template('1.0.0')).to.include('name: web-1.0.0');
  });

  it('lists its tags, so that Helm can resolve a range', async () => {
    expect(await template('^1')).to.include('name: web-1.1.0');
  });

  it('does not find a version that was never pushed', async () => {
    expect(await template('2.0.0').catch(String)).to.include('not found');
  });
});
