import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { errorMessage } from '../input/input.ts';
import { BINDINGS, CASES, PARTIALS } from './cases.ts';
import { converted, fieldsAfterConverting } from './convert.ts';

const title = (template: string): string => template.replaceAll('\n', '⏎');

describe('converting ERB', () => {
  before(() => void (process.env.DAVIT_SPEC_COUNT = '4'));
  after(() => delete process.env.DAVIT_SPEC_COUNT);

  for (const [erb, value] of CASES) {
    it(`keeps the result of ${title(erb)}`, async () => {
      expect(await fieldsAfterConverting(erb, BINDINGS, PARTIALS)).to.eql({ v: value });
    });
  }

  const texts: [string, string][] = [
    ['# why\na:   <%= image[:tag] %>  # note\n', '# why\na:   {{image.tag}}  # note\n'],
    ['a: <%= "web-#{name}" %>\r\n', 'a: web-{{name}}\n'],
    ['<%# why %>\n<%\n  # sizes\n  a = 1\n%>\nb: <%= a %>\n', '{{! why }}\n{{! sizes }}\n{{let a=1}}\nb: {{a}}\n'],
    ['  <%- if env != "a" -%>\n  b: 1\n  <%- end -%>\n', '  {{#if (ne env "a")}}\n  b: 1\n  {{/if}}\n'],
    ['<% require "base64" %>\na: <%= partial "env", role: "web" %>\n', 'a: {{> env role="web"}}\n'],
  ];
  for (const [erb, handlebars] of texts) {
    it(`keeps the comments and layout of ${title(erb)}`, async () => {
      const { out } = await converted({ 'in/t.yaml.erb': erb });
      expect(readFileSync(`${out}/t.yaml.hbs`, 'utf8')).to.equal(handlebars);
    });
  }

  const unconvertible: [erb: string, line: number, message: string][] = [
    ['\nv: <%= Time.now %>', 2, 'Time.now has no Handlebars form'],
    ['v: <%= `echo hunter2` %>', 1, '"x string" syntax'],
    ['<% if off %>\nv: <%= name.crypt("hunter2") %>\n<% end %>', 2, 'the method crypt'],
    ['<% if name =~ /a+b/ %>\nv: 1\n<% end %>', 1, '=~ has no Handlebars form with these arguments'],
    ['v: <%= n + zero %>', 1, 'could join text or add numbers'],
    ['<% while off %>\nv: 1\n<% end %>', 1, 'this block has no Handlebars form'],
    ['<% i = 0 %>\n<% hosts.each do |h| %>\n<% i += 1 %>\nv: <%= i %>\n<% end %>', 2, 'a loop that changes i'],
    ['<% if off %>\n<% a = 1 %>\nw: 1\n<% end %>\nv: <%= a %>', 5, 'a is set inside a block'],
    ['<% def f(x); f(x); end %>\nv: <%= f(1) %>', 2, 'f calls itself'],
    ['\n\nv: <%= "hunter2" ) %>', 3, 'the Ruby has a syntax error'],
    ['\nv: <%= name', 2, 'an ERB tag is not closed'],
  ];
  for (const [erb, line, message] of unconvertible) {
    it(`lists ${title(erb)}, and leaves a marker that fails to render`, async () => {
      const { problems, root } = await converted({ 'in/t.yaml.erb': erb });
      expect(problems).to.have.length(1);
      expect(problems[0]).to.include({ file: `${root}/in/t.yaml.erb`, line });
      expect(problems[0]?.message).to.contain(message).and.not.contain('hunter2');
      expect(await errorMessage(fieldsAfterConverting(erb, BINDINGS))).to.contain('could not convert this ERB');
    });
  }

  it('keeps a raise, and an undefined name in a condition, as errors', async () => {
    expect(await errorMessage(fieldsAfterConverting('<% raise "too many" if n > 1 %>', BINDINGS))).to.contain(
      'too many',
    );
    expect(await errorMessage(fieldsAfterConverting('<% if gone %>\nv: 1\n<% end %>', {}))).to.contain(
      'gone is not defined',
    );
  });

  it('warns of the text that a Ruby comment hides', async () => {
    const { warnings, out } = await converted({ 'in/t.yaml.erb': 'a: 1\n<% # why %>\nb: 2\n' });
    expect(warnings[0]).to.contain('t.yaml.erb:2: in ERB, "<% # … %>" also comments out the text');
    expect(readFileSync(`${out}/t.yaml.hbs`, 'utf8')).not.to.contain('b: 2');
  });
});
