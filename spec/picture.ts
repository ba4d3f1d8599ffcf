// `npm run picture`: deploys the example app to a sandbox inside tmux, and draws the terminal as docs/live-view.svg.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { eventually } from './sandbox/eventually.ts';
import { startSandbox } from './sandbox/index.ts';
import { ROOT } from './support/cli.ts';
import { folderWith } from './support/files.ts';

const COLUMNS = 100;
const [CELL_WIDTH, LINE_HEIGHT, MARGIN] = [8.4, 19, 16];
const COLOURS = { 31: '#ff7b72', 32: '#56d364', 33: '#e3b341', 36: '#76e3ea' };
const DEPLOY = 'davit deploy shop sandbox -f deploy/templates --cluster-wide';

const escapeXml = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');

/** Draws a terminal's lines, which may have the escape codes for colours, bold and dim. */
function svgOf(lines: string[]): string {
  let style: { fill?: string; 'font-weight'?: string; opacity?: string } = {};
  const applyCode = (code: string) => {
    if (code === '0') style = {};
    else if (code === '1') style['font-weight'] = 'bold';
    else if (code === '2') style.opacity = '0.6';
    else if (code === '39') delete style.fill;
    else if (code in COLOURS) style.fill = COLOURS[code];
  };
  const texts = lines.flatMap((line, row) => {
    let column = 0;
    return `[m${line}`.split('\x1b').flatMap((part) => {
      const [, codes, text] = /^\[([\d;]*)m(.*)/.exec(part);
      codes.split(';').forEach(applyCode);
      const [x, y] = [MARGIN + column * CELL_WIDTH, MARGIN + (row + 0.75) * LINE_HEIGHT];
      column += text.length;
      const attributes = Object.entries({ x: x.toFixed(1), y, ...style }).map(([name, value]) => `${name}="${value}"`);
      return text.trim() ? `<text ${attributes.join(' ')} xml:space="preserve">${escapeXml(text)}</text>` : [];
    });
  });
  const [width, height] = [COLUMNS * CELL_WIDTH + 2 * MARGIN, lines.length * LINE_HEIGHT + 2 * MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<g font-family="Menlo, DejaVu Sans Mono, Consolas, monospace" font-size="14" fill="#e6edf3">
${texts.join('\n')}
</g>
</svg>
`;
}

const sandbox = await startSandbox();
const folder = folderWith({});
const env = {
  PATH: `${join(ROOT, 'exe')}${delimiter}${process.env.PATH}`,
  KUBECONFIG: sandbox.kubeconfig,
  LANG: 'C.UTF-8',
  HISTFILE: '/dev/null',
};
const run = (program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd: folder, env, encoding: 'utf8', stdio: 'pipe' });
const tmux = (...args: string[]) => run('tmux', '-S', join(folder, 'tmux'), '-f', '/dev/null', ...args);

/** Makes the simulated pods of one of the example's Deployments start slowly, as real ones do. */
function slowDown(name: string, milliseconds: number): void {
  const path = join(folder, `deploy/templates/${name}.yaml.hbs`);
  const annotation = `      annotations: { sandbox.test/start-ms: '${milliseconds}' }\n`;
  writeFileSync(path, readFileSync(path, 'utf8').replace(/^(?= {6}labels:)/m, annotation));
}

tmux('new-session', '-d', '-x', String(COLUMNS), '-y', '40', "env PS1='$ ' bash --norc");
try {
  run('sh', '-c', `davit init && ${DEPLOY} --create-namespace --current-sha v1`);
  slowDown('web', 2500);
  slowDown('worker', 5000);
  tmux('send-keys', `${DEPLOY} --current-sha v2 --yes`, 'Enter');
  const screen = await eventually(async () => {
    const captured = tmux('capture-pane', '-p', '-e');
    if (!/Deployment\/web +3s/.test(captured)) throw new Error(`The rollout is not 3 s old:\n${captured}`);
    return captured;
  });
  writeFileSync(join(ROOT, 'docs/live-view.svg'), svgOf(screen.trimEnd().split('\n')));
} finally {
  tmux('kill-session');
  await sandbox.stop();
}
