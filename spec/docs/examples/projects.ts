import { expect } from 'chai';
import { withToolsOnPath } from '../../support/charts.ts';
import { example } from '../manual.ts';
import { projectWith } from '../project.ts';

const page = 'docs/reference/projects.md';
const configMap = (key) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  key: ${key}\n`;

describe(page, () => {
  withToolsOnPath();

  const [file, commands] = ['# davit.yaml', 'davit render'].map((fragment) => example(page, fragment));
  it('has a project whose environments render', async () => {
    const project = projectWith({
      'davit.yaml': file(),
      'charts/postgresql/Chart.yaml': 'apiVersion: v2\nname: postgresql\nversion: 1.0.0\n',
      'charts/postgresql/templates/a.yaml': configMap('{{ .Release.Name }} {{ .Values.size }} {{ .Values.region }}'),
      'templates/a.yaml.hbs': configMap('{{namespace}}'),
      'values/database.yaml': 'size: small',
      'values/production.yaml': 'size: large',
    });
    const { stdout } = await project.run(commands());
    expect(stdout.match(/(?<=key: ).*/g)).to.eql(['database large eu', 'shop', 'preview-42']);
  });
});
