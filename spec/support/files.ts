import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const root = mkdtempSync(join(tmpdir(), 'davit-spec-'));
process.once('exit', () => rmSync(root, { recursive: true, force: true }));

/** Creates a folder with these files, which is removed when the specs end. */
export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(root, 'input-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
