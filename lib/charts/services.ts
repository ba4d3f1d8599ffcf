import type { LoadedManifest } from '../input/manifests.ts';
import { podTemplateOf } from '../kinds/index.ts';
import { PREFIX } from '../resource/annotations.ts';
import { groupVersionKindOf, kindKey } from '../resource/identity.ts';
import { isFields, type Labels, matchesLabels, valueAt } from '../resource/object.ts';
import { withAnnotation } from '../resource/ownership-marks.ts';

const SKIP_ANNOTATION = `${PREFIX}skip-endpoint-validation`;

/**
 * Marks the Services of a chart that select none of its own workloads, so that they are not waited for. Their pods may be
 * an operator's, or those of a control plane that a managed cluster hides, and the user can't annotate another's chart.
 */
export function withForeignServicesMarked(manifests: readonly LoadedManifest[]): LoadedManifest[] {
  const podLabels = manifests.flatMap(({ body }) => {
    const template = podTemplateOf(body);
    return template ? [valueAt(template, 'metadata', 'labels') as Labels | undefined] : [];
  });
  return manifests.map((manifest) => {
    const { body, settings } = manifest;
    const selector = kindKey(groupVersionKindOf(body)) === 'Service' ? valueAt(body, 'spec', 'selector') : undefined;
    if (
      !isFields(selector) ||
      settings.skipEndpointValidation !== undefined ||
      podLabels.some((labels) => matchesLabels(labels, selector as Labels))
    )
      return manifest;
    return {
      ...manifest,
      body: withAnnotation(body, SKIP_ANNOTATION, 'true'),
      settings: { ...settings, skipEndpointValidation: true },
    };
  });
}
