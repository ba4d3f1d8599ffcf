import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { completion } from '../../lib/cli/completion/index.ts';
import { defineProgram } from '../../lib/cli/main.ts';
import { ROOT, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';

const ARN = 'arn:aws:eks:eu-west-1:123:cluster/shop';
const HOSTILE = `it's "$(touch ran)" \`touch ran\` * !1`;
const CONTEXTS = [ARN, 'admin@home', HOSTILE, 'two\nlines'];

const folder = folderWith({
  kubeconfig: JSON.stringify({
    contexts: CONTEXTS.map((name) => ({ name, context: { cluster: 'c', user: 'u' } })),
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [
      { name: 'u', user: { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: ['ran'] } } },
    ],
  }),
  'davit.yaml': JSON.stringify({
    releases: { db: {}, web: {} },
    clusters: { eu: {}, us: {} },
    environments: { production: { waves: [['eu'], ['us']] }, staging: { waves: [['eu']], releases: ['web'] } },
  }),
  'broken.yaml': '[',
  'my values/a.yaml': '',
  'my values/notes.txt': '',
});

describe('completion', () => {
  const { KUBECONFIG } = process.env;
  before(() => (process.env.KUBECONFIG = join(folder, 'kubeconfig')));
  after(() => (KUBECONFIG === undefined ? delete process.env.KUBECONFIG : (process.env.KUBECONFIG = KUBECONFIG)));

  const cases = {
    ro: ['rollback'],
    'help st': ['status'],
    'completion ': ['bash', 'zsh', 'fish'],
    'deploy --no-p': ['--no-prune'],
    'deploy ': [],
    'deploy shop ': CONTEXTS.slice(0, 3),
    'deploy --yes --settle 1s shop ad': ['admin@home'],
    'list ar': [ARN],
    'status shop prod --output ': ['json', 'markdown'],
    'status shop prod --output=m': ['--output=markdown'],
    'deploy shop prod -f a ': 'files',
    'convert ': 'files',
    'run shop prod -f ': [],
    'run shop prod --command sh -- -': [],
    'deploy --project DIR/davit.yaml --env ': ['production', 'staging'],
    'deploy --project DIR/davit.yaml --env production --cluster eu ': ['eu', 'us'],
    'deploy --project=DIR/davit.yaml --env=staging --release ': ['web'],
    'deploy --project DIR/broken.yaml --env ': [],
    'render --bindings @DIR/my': [`@${folder}/my values/`],
  };
  for (const [line, expected] of Object.entries(cases)) {
    it(`has the right candidates for "davit ${line}"`, async () => {
      const words = line.split(' ').map((word) => word.replace('DIR', folder));
      const [kind, ...lines] = (await completion('zsh', words, defineProgram)).trimEnd().split('\n');
      expect(kind === 'files' ? kind : lines.map((each) => each.split('\t')[0])).to.eql(expected);
    });
  }

  it('inserts names and paths in a real bash as one word each, and runs nothing', async () => {
    const typed = {
      'status shop arn:aws:e\t': ARN,
      'status shop admin@\t': 'admin@home',
      'status shop it\t': HOSTILE,
      'status shop "it\t': HOSTILE,
      "status shop 'it\t": HOSTILE,
      'plan --env=st\t': '--env=staging',
      'render -f my\ta\t': 'my values/a.yaml',
      'render --bindings @my\t\t': '@my values/a.yaml',
    };
    // The function takes the place of davit once a line is entered, and notes the last word that bash has parsed.
    const setup = `eval "$(davit completion bash)"; davit() { printf '%s\\n' "\${@: -1}" >&3; }; exec 3>words; echo rea''dy`;
    const env = { PATH: `${ROOT}exe:${process.env.PATH}`, KUBECONFIG: join(folder, 'kubeconfig'), TERM: 'dumb' };
    const bash = `cd '${folder}' && HISTFILE= INPUTRC=/dev/null exec bash --norc --noprofile`;
    const run = start('script', ['--quiet', '--return', '--command', bash, '/dev/null'], {
      env: { ...env, SHELL: '/bin/sh' },
      stdin: `${setup}\n`,
      staysOpen: true,
    });
    await run.shown('ready');
    run.type([...Object.keys(typed).map((line) => `davit ${line}\n`), 'exit\n'].join(''));
    const { stdout } = await run;
    expect(readFileSync(join(folder, 'words'), 'utf8').trimEnd().split('\n'), stdout).to.eql(Object.values(typed));
    expect(existsSync(join(folder, 'ran'))).to.equal(false);
  });
});
