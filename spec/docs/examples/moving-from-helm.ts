import { expect } from 'chai';
import { withToolsOnPath } from '../../support/charts.ts';
import { folderWith } from '../../support/files.ts';
import { configMap, deployment, secret } from '../../support/objects.ts';
import { asYaml, eachOnNewStage, type Stage } from '../../support/stage.ts';
import { example } from '../manual.ts';
import { projectWith } from '../project.ts';

const page = 'docs/moving-from-helm.md';
const GENERATED_PASSWORD = `{{ $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: { name: login }
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
`;

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  withToolsOnPath();

  const [plan, deploy, forget, goBack] = ['davit plan', 'davit deploy', 'owner=helm', '--take-ownership'].map(
    (fragment) => example(page, fragment),
  );
  it('moves a release from Helm to davit and back, with its values, its password and its pods', async () => {
    const project = projectWith(
      {
        // The sandbox's own wrappers would ignore the project's kubeconfig, which has the manual's context.
        'bin/kubectl': `#!/bin/sh\nexec '${stage.sandbox.kubectl}' --kubeconfig "$KUBECONFIG" "$@"`,
        'bin/helm': `#!/bin/sh\nHOME='${folderWith({})}' PATH='${process.env.PATH}' exec helm "$@"`,
        'chart/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
        'chart/templates/app.yaml': asYaml([
          deployment('web'),
          configMap('{{ .Release.Name }}', { data: { size: '{{ .Values.size }}' } }),
        ]),
        'chart/templates/login.yaml': GENERATED_PASSWORD,
      },
      stage,
    );
    const state = async () => ({
      pods: (await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.uid),
      login: (await stage.get(secret('login', {}))).data,
      settings: (await stage.get(configMap('web'))).data,
    });
    await project.run('helm install web ./chart --namespace shop --kube-context production --set size=large --wait');
    const installed = await state();

    expect((await project.run(plan())).stdout).to.match(/^Plan: 3 to adopt$/m);
    await project.run(deploy() + forget());
    expect(await state()).to.eql(installed);

    expect((await project.run(goBack())).stdout).to.match(/^Plan: 3 to let go$/m);
    expect(await state()).to.eql(installed);
    await project.run('helm upgrade web ./chart --namespace shop --kube-context production --set size=small');
  });
});
