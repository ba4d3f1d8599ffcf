import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { defineProgram } from '../../lib/cli/main.ts';
import { normalizeFlags } from '../../lib/cli/krane-flags.ts';
import { checkAnnotations, settingsOf, settingsOfInstances } from '../../lib/resource/annotations.ts';
import { blocksOf, codeIn, proseOf, tableOf } from './manual.ts';

describe('docs/reference/commands.md', () => {
  const page = 'docs/reference/commands.md';
  const { commands } = defineProgram();
  const names = commands.map((command) => command.name());

  /** Each flag group is defined as "**name** are `a` and `b`.", where "those" refers to the previous group. */
  function groups() {
    const [paragraph] = /^The table uses two names[^]*?\n\n/m.exec(proseOf(page));
    let previous = [];
    return Object.fromEntries(
      [...paragraph.matchAll(/\*\*(\w+)\*\*([^.]*)/g)].map(([, name, members]) => {
        previous = [...(members.includes('those') ? previous : []), ...codeIn(members)];
        return [name.toLowerCase(), previous];
      }),
    );
  }

  const documented = () =>
    tableOf(page, 'Flag').map(([flag, takers]) => ({
      usage: codeIn(flag)
        .join(', ')
        .replace(/ [A-Z]\S*?(\.\.\.)?$/, ' VALUE$1'),
      takers: takers.split(', ').flatMap((name) => groups()[name] ?? name),
    }));

  it('has a line for each command, and names no other', () => {
    const synopsis = blocksOf(page)[0].text.match(/(?<=^davit )\S+/gm);
    expect(synopsis).to.have.members(names);
    expect(names).to.include.members(documented().flatMap(({ takers }) => takers));
  });

  for (const command of commands) {
    it(`has exactly the flags of ${command.name()}`, () => {
      const listed = documented().filter(({ takers }) => takers.includes(command.name()));
      const defined = command.options.map(({ flags }) => flags.replace(/<[^>]*?(\.\.\.)?>/, 'VALUE$1'));
      expect(listed.map(({ usage }) => usage).sort()).to.eql(defined.sort());
    });
  }
});

describe('--help', () => {
  const commandCalled = (name, isForEnvironment = false) =>
    defineProgram({ isForEnvironment }).commands.find((command) => command.name() === name);
  const wordsOf = (line) =>
    execFileSync('bash', ['-c', `printf '%s\\n' ${line}`], { encoding: 'utf8' })
      .split('\n')
      .slice(0, -1);

  function examplesOf(command) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    return help.match(/(?<=^ {2})davit .*/gm) ?? [];
  }

  for (const name of defineProgram().commands.map((command) => command.name())) {
    it(`has examples of ${name} that parse`, () => {
      const examples = examplesOf(commandCalled(name));
      const parsed = [];
      for (const line of examples) {
        const [, called, ...words] = wordsOf(line);
        const command = commandCalled(called, words.includes('--env')).action(() => void parsed.push(called));
        command.parse(normalizeFlags(words, command), { from: 'user' });
      }
      expect(parsed).to.include(name).and.have.length(examples.length);
    });
  }
});

describe('the annotations in docs/reference/deploying.md', () => {
  const SAMPLES = { phase: '35', timeout: '5m', 'rollout-conditions': 'true' };

  const rows = () =>
    tableOf('docs/reference/deploying.md', '`davit.dev/…`').map(([annotation, meaning, krane]) => {
      const [, name, value = SAMPLES[name]] = /`([\w-]+)(?:: "(\w+)")?`/.exec(annotation);
      const values = value ? [value] : codeIn(meaning).map((each) => each.replace('N%', '50%'));
      return { name, values, kraneName: krane === 'the same' ? name : codeIn(krane)[0] };
    });

  it('are those that davit knows', () => {
    const known = (message) => /there are: (.*)\./.exec(message)[1].split(', ');
    let refusal;
    try {
      checkAnnotations({ 'davit.dev/something-else-entirely': 'true' });
    } catch (error) {
      refusal = error.message;
    }
    expect(rows().map(({ name }) => name)).to.have.members(known(refusal));
  });

  it("take the values shown, and mean the same under krane's names", () => {
    for (const { name, values, kraneName } of rows()) {
      expect(values, name).not.to.eql([]);
      for (const value of values) {
        const settings = settingsOf({ [`davit.dev/${name}`]: value });
        expect(settings, `${name}: ${value}`).not.to.eql({});

        const read = kraneName?.startsWith('instance-') ? settingsOfInstances : settingsOf;
        const asKrane = read({ [`krane.shopify.io/${kraneName ?? name}`]: value });
        expect(asKrane, `krane's ${name}: ${value}`).to.eql(kraneName ? settings : {});
      }
    }
  });
});
