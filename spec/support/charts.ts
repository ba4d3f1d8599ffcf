import { toolsPath } from '../sandbox/tools.ts';
import { folderWith } from './files.ts';

/** Creates a chart called `shop`. A file that is given as an object is written as JSON. */
export function chartWith(files: Record<string, string | object>): string {
  const texts = Object.entries(files).map(([name, file]) => [
    name,
    typeof file === 'string' ? file : JSON.stringify(file),
  ]);
  return folderWith({ 'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n', ...Object.fromEntries(texts) });
}

/** Puts helm, kustomize, sops and age-keygen on PATH for the specs of the enclosing `describe`. */
export function withToolsOnPath(): void {
  const { PATH } = process.env;
  before(async function () {
    this.timeout(600_000);
    process.env.PATH = await toolsPath();
  });
  after(() => (process.env.PATH = PATH));
}
