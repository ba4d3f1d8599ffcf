import { mapReportingAll } from '../errors.ts';
import type { Rendering, Warn } from '../events.ts';
import { type InputOptions, loadOffline } from '../input/load.ts';
import { toYaml } from '../input/yaml/parse.ts';
import { redactError } from '../redaction/output.ts';
import { Redactor } from '../redaction/redactor.ts';
import { isHook } from '../resource/hooks.ts';
import { groupVersionKindOf } from '../resource/identity.ts';
import { duplicateChecker, type Manifest } from '../resource/resource.ts';
import type { RenderOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

/**
 * Renders and checks the templates, without a cluster. The result has their Secrets in clear text, but not those of
 * ejson files.
 */
export async function render(given: RenderOptions): Promise<Rendering> {
  const options = parseOptions('render', given);
  // The objects have what SOPS decrypted in clear text, but messages go to logs.
  const { redact, addSecretValues } = new Redactor();
  const warn = (message: string): void => options.onEvent?.({ type: 'warning', message: redact(message), release: '' });
  return renderWith({ ...options, onDecrypted: addSecretValues }, warn).catch((error: unknown) => {
    throw redactError(error, redact);
  });
}

export async function renderWith(options: InputOptions, warn: Warn): Promise<Rendering> {
  const loaded = await loadOffline(options, warn);
  refuseDuplicates(loaded);
  if (loaded.some(({ encryptedData }) => encryptedData))
    warn('secrets.ejson is left out. A deploy of this output needs it too, in -f.');
  const manifests = loaded.flatMap(({ source, rendered }) => (rendered ? [{ source, rendered }] : []));
  const heading = (source: string): string => `---\n# Source: ${source.replaceAll(/[\p{Cc}\p{Zl}\p{Zp}]/gu, '?')}\n`;
  return {
    objects: manifests.map(({ rendered }) => rendered),
    yaml: manifests.map(({ source, rendered }) => heading(source) + toYaml(rendered)).join(''),
  };
}

/**
 * Throws for duplicates that can be seen without a cluster. A deploy knows each object's namespace, and may find more.
 */
function refuseDuplicates(manifests: readonly Manifest[]): void {
  const checkDuplicate = duplicateChecker();
  mapReportingAll(manifests, (manifest) => {
    const { name, namespace = '' } = manifest.body.metadata;
    if (name !== undefined && !isHook(manifest.body))
      checkDuplicate({ ...groupVersionKindOf(manifest.body), namespace, name }, manifest);
  });
}
