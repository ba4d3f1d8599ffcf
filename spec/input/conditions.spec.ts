import { expect } from 'chai';
import { fieldsOf, load, object, errorMessage, type Files } from './input.ts';

const VALUES = { mailer: true, nil: null, app: { enabled: true }, apps: [{ name: 'a' }], names: ['a'] };

describe('an undefined name in a condition', () => {
  const partials = { 'partials/p.yaml.hbs': '{{#if mailre}}a: 1{{/if}}', 'partials/q.yaml.hbs': '{{> p}}' };

  for (const template of [
    '{{#if mailre}}{{/if}}',
    '{{#unless mailre.enabled}}{{/unless}}',
    '{{#with mailre}}{{/with}}',
    '{{^if mailre}}{{/if}}',
    '{{#if nil}}{{else if mailre}}{{/if}}',
    '{{#if (or mailer (not mailre))}}{{/if}}',
    'a: {{and mailer mailre}}',
    '{{#if this.mailre}}{{/if}}',
    '{{#if (lookup @root "mailre")}}{{/if}}',
    '{{#if (lookup mailre "a")}}{{/if}}',
    '{{#each apps}}{{#if @root.mailre}}{{/if}}{{/each}}',
    '{{#each apps}}{{#if ../mailre}}{{/if}}{{/each}}',
    '{{#each names}}{{#if mailre}}{{/if}}{{/each}}',
    '{{> p}}',
    '{{> p size=1}}',
    '{{#each names}}\n{{> q name=this}}\n{{/each}}',
  ]) {
    it(`is an error with a suggestion in ${template.replaceAll('\n', '⏎')}`, async () => {
      expect(await errorMessage(fieldsOf(template, VALUES, partials))).to.match(
        /^[\w/]+\.yaml\.hbs:1: .*mailre.* is not defined\. Did you mean mailer\? .*\(default .* false\)/,
      );
    });
  }

  it('is an error if the library passes it as undefined', async () => {
    expect(await errorMessage(fieldsOf('{{#if debug}}{{/if}}', { debug: undefined }))).to.include(
      'debug is not defined. Set',
    );
  });
});

describe('a missing value in a condition', () => {
  for (const condition of [
    'nil',
    'current_sha',
    'nil.a',
    'app.debug',
    'app.tls.enabled',
    '@root.app.debug',
    '(lookup app "debug")',
    '(and mailer app.debug)',
    '(default gone false)',
    '(default gone.deep.er false)',
    '(default (lookup gone "a") false)',
  ]) {
    it(`treats ${condition} as false`, async () => {
      expect(await fieldsOf(`v: {{#if ${condition}}}1{{else}}2{{/if}}`, VALUES)).to.eql({ v: 2 });
    });
  }

  it('is false for an absent key of a loop item, however it is written', async () => {
    const template = '{{#each apps as |a|}}\nv: {{or debug this.debug a.debug}}\n{{> p size=1}}\n{{/each}}';
    expect(await fieldsOf(template, VALUES, { 'partials/p.yaml.hbs': 'w: {{not debug}}' })).to.eql({
      v: false,
      w: true,
    });
  });
});

describe('an absent key in a condition', () => {
  const flow = '{apiVersion: v1, kind: ConfigMap, metadata: {name: b} }';
  const list = 'apiVersion: v1\nkind: List\nitems:';
  const partials: Files = {
    'partials/object.yaml.hbs': object('b'),
    'partials/outer.yaml.hbs': '{{> object}}',
    'partials/guarded.yaml.hbs': `{{#if app.enabeld}}\n${object('b')}{{/if}}`,
    'partials/layout.yaml.hbs': '{{#if app.enabeld}}\n{{> @partial-block}}\n{{/if}}',
  };
  const when = (text: string): string => `{{#if app.enabeld}}\n${text}\n{{/if}}\n`;
  const render = (template: string): ReturnType<typeof load> =>
    load({ ...partials, 'a.yaml': object('a'), 't.yaml.hbs': template }, { bindings: [VALUES] });

  for (const [what, template] of Object.entries({
    'a whole file': when(object('b')),
    'a second document': object('c') + when(`---\n${object('b')}`),
    'an indented document': when(object('b').replaceAll(/^/gm, '  ')),
    'a document in flow style': when(flow),
    'a document from a value': when('{{toYaml app}}'),
    'an object in the other branch': when(`{{else}}\n${object('b')}`),
    'an object in an inner block': when(`{{#each names}}\n${object('b')}{{/each}}`),
    'an object two partials away': when('{{> outer}}'),
    'an object in a partial with a computed name': when('{{> (concat "obj" "ect")}}'),
    'an object in an inline partial': `{{#*inline "mine"}}\n${object('b')}{{/inline}}\n${when('{{> mine}}')}`,
    "a partial's own object": '{{> guarded}}',
    "a layout's block": `{{#> layout}}\n${object('b')}{{/layout}}`,
    'an item of a List': `${list}\n${when(`- ${flow}`)}`,
    'an item of a List from a partial': `${list}\n${when('  - {{> object}}')}`,
    'an item of a List in flow style': `${list} [\n${when(`  ${flow},`)}  ]`,
    'the items of a List from a value': `${list}\n${when('{{toYaml apps}}')}`,
    'the items of a List on one line': `${list} {{#if app.enabeld}}{{apps}}{{else}}[]{{/if}}`,
    'an object, through not': `{{#unless (not app.enabeld)}}\n${object('b')}{{/unless}}`,
    'an object, through lookup': `{{#with (lookup app "enabeld")}}\n${object('b')}{{/with}}`,
  })) {
    it(`is an error if the block holds ${what}`, async () => {
      expect(await errorMessage(render(template))).to.include(
        'is not defined, and whole objects depend on this condition. Did you mean enabled?',
      );
    });
  }

  it('is an error for a loop item too, unless default makes it optional', async () => {
    const loop = (condition: string): string =>
      `{{#each apps}}\n{{#if ${condition}}}\n---\n${object('b')}{{/if}}\n{{/each}}`;
    expect(await errorMessage(render(loop('public')))).to.include(
      't.yaml.hbs:2: public is not defined, and whole objects',
    );
    expect((await render(loop('(default public false)'))).names).to.eql(['a']);
  });

  for (const [what, template] of Object.entries({
    'a top-level field': object('t') + when('data: {a: b}'),
    'a reference to an object': `${object('t')}spec:\n${when('  target:\n    apiVersion: v1\n    kind: Pod')}`,
    'a volume claim template': `${object('t')}spec:\n  claims:\n${when('  - {{> object}}')}`,
    'a manifest inside a string': `${object('t')}data:\n  a: |\n${when('    ---\n    {{> object}}')}`,
    "a field of a List's item": `${list}\n- apiVersion: v1\n  kind: A\n  metadata: {name: t}\n  ports:\n${when('  - 80')}`,
    'only an apiVersion': `${when('apiVersion: v2\n{{else}}\napiVersion: v1')}kind: A\nmetadata: {name: t}`,
  })) {
    it(`is false if the block holds ${what}`, async () => {
      expect((await render(template)).names).to.eql(['a', 't']);
    });
  }
});

describe('a string that spells a boolean, in a condition', () => {
  it('is an error where eq compares it with a boolean, as is the string null in a condition', async () => {
    expect(await errorMessage(fieldsOf('{{#if (eq m true)}}{{/if}}', { m: 'True' }))).to.include('spells a boolean');
    expect(await errorMessage(fieldsOf('{{#if m}}{{/if}}', { m: 'null' }))).to.include('spells null');
  });

  it('is an error in any spelling', async () => {
    for (const paused of ['no', 'False', 'off', 'false', 'true', 'yes', 'ON', 'n', 'Y', 'no\n']) {
      expect(await errorMessage(fieldsOf('{{#if paused}}{{/if}}', { paused }))).to.include(
        't.yaml.hbs:1: paused is a string that spells a boolean',
      );
    }
  });

  for (const condition of [
    'm.a',
    '(not m.a)',
    '(or true m.a)',
    '(default m.a false)',
    '(default gone "no")',
    '(lookup m "a")',
  ]) {
    it(`is an error in ${condition}`, async () => {
      const attempt = fieldsOf(`{{#unless ${condition}}}{{/unless}}`, { m: { a: 'no' } });
      expect(await errorMessage(attempt)).to.include('is a string that spells a boolean');
    });
  }

  it('may be compared, printed and used as a key, and other strings are true', async () => {
    const template = 'v: [{{#if (eq s "no")}}{{s}}{{/if}}, {{#if (lookup m s)}}1{{/if}}, {{#if t}}2{{/if}}]';
    expect(await fieldsOf(template, { s: 'no', t: 'north', m: { no: true } })).to.eql({ v: ['no', 1, 2] });
  });
});
