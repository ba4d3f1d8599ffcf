import { loadManifests } from '../manifest/load.ts';
import { toYaml } from '../manifest/yaml.ts';
import type { KubeObject } from '../resource/object.ts';
import type { RenderOptions } from './options.ts';

export interface Rendering {
  readonly objects: readonly KubeObject[];
  /** The same objects as YAML documents, each headed by its template's file and line. */
  readonly yaml: string;
}

/** Renders and checks the templates, without a cluster. The result has their Secrets in the clear, but no ejson. */
export async function render(options: RenderOptions): Promise<Rendering> {
  const warn = (message: string): void => options.onEvent?.({ type: 'warning', message });
  const loaded = await loadManifests(options, warn);
  if (loaded.some(({ sealed }) => sealed))
    warn('secrets.ejson is left out. A deploy of this output needs it too, in -f.');
  const manifests = loaded.flatMap(({ source, rendered }) => (rendered ? [{ source, rendered }] : []));
  const heading = (source: string): string => `---\n# Source: ${source.replaceAll(/[\p{Cc}\p{Zl}\p{Zp}]/gu, '?')}\n`;
  return {
    objects: manifests.map(({ rendered }) => rendered),
    yaml: manifests.map(({ source, rendered }) => heading(source) + toYaml(rendered)).join(''),
  };
}
