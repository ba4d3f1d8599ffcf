import { InputError, mapReportingAll } from '../../errors.ts';
import { type Discovery, preferredApis } from '../../resource/discovery.ts';
import { groupVersionKindOf, type Identity, identityKey, kindKey, nameOf } from '../../resource/identity.ts';
import { type KubeObject, matchesLabels } from '../../resource/object.ts';
import type { LiveObject, Manifest } from '../../resource/resource.ts';
import { parseSelector } from '../../resource/selector.ts';
import { groupBy } from '../../util/group-by.ts';
import { closestMatch } from '../../util/text.ts';
import type { ClusterState } from '../cluster-state.ts';
import { isNamedBy } from '../prune/consent.ts';
import type { DesiredState, Filter, Retirement } from '../types.ts';

// `--only` and `--except` narrow a run. What they leave out is neither written nor pruned.

/** An object of the input or of the cluster, as far as a term can match it. */
export interface Filterable {
  readonly id: Identity;
  readonly object: KubeObject;
  /** A term that matches a Retirement matches its targets too. */
  readonly retirement?: Pick<Retirement, 'name' | 'labels'>;
}

export function hasFilter({ only, except }: Filter): boolean {
  return only.length + except.length > 0;
}

export function isLeftOut(subject: Filterable, { only, except }: Filter): boolean {
  const isMatch = (term: string): boolean => matches(term, subject);
  return (only.length > 0 && !only.some(isMatch)) || except.some(isMatch);
}

/** Leaves out the objects of the input whose live labels match `--except`, although their templates' labels don't. */
export function withoutExceptedMembers(
  desired: DesiredState,
  { snapshot }: ClusterState,
  { except }: Filter,
): DesiredState {
  if (except.length === 0) return desired;
  const ids = snapshot.members.filter((member) => isLeftOut(member, { only: [], except })).map(({ id }) => id);
  const keys = new Set(ids.map(identityKey));
  const groups = groupBy(desired.resources, ({ id }) => keys.has(identityKey(id)));
  const excluded = [...desired.excluded, ...(groups.get(true) ?? []).map(({ id }) => id)];
  return { ...desired, resources: groups.get(false) ?? [], excluded };
}

export function filterableOf({ body, generatedName }: Manifest): Filterable {
  const { group, kind } = groupVersionKindOf(body);
  const { name = generatedName ?? '', namespace = '' } = body.metadata;
  return { id: { group, kind, namespace, name }, object: body };
}

/**
 * Throws if a term matches nothing in the input or the release. After a typo, `--only` would ship nothing, and
 * `--except` would ship what was meant to wait. `--except` may name a kind that the release happens not to have.
 */
export function checkTerms(
  manifests: readonly Manifest[],
  { members, discovery }: { members: readonly LiveObject[]; discovery: Discovery },
  filter: Filter,
): void {
  if (!hasFilter(filter)) return;
  const templates = manifests.map(filterableOf);
  const inInput = new Set(templates.map(({ id }) => `${kindKey(id)}/${id.name}`));
  const leaving = members.filter(({ id }) => !inInput.has(`${kindKey(id)}/${id.name}`));
  // `--only` selects an object of the input by its template alone. `--except` goes by its live labels too.
  const [included, excepted] = [
    [...templates, ...leaving],
    [...templates, ...members],
  ];
  const isServedKind = (term: string): boolean =>
    preferredApis(discovery).some(
      (api) => !term.includes('/') && isNamedBy([term], { ...api, namespace: '', name: '' }),
    );
  const terms = [
    ...filter.only.map((term) => ({ flag: '--only', term, subjects: included })),
    ...filter.except
      .filter((term) => !isServedKind(term))
      .map((term) => ({ flag: '--except', term, subjects: excepted })),
  ];
  mapReportingAll(terms, ({ flag, term, subjects }) => {
    if (subjects.some((subject) => matches(term, subject))) return;
    const closest = closestMatch(term, [...new Set(subjects.flatMap(termsFor))]);
    const advice = closest ? `Did you mean ${closest}?` : 'It takes KIND, KIND/NAME or LABEL=VALUE.';
    throw new InputError(`${flag} ${term} matches no object of the input or the release. ${advice}`);
  });
}

function matches(term: string, { id, object, retirement }: Filterable): boolean {
  // A label's key may contain a slash, so the equals sign decides.
  if (term.includes('=')) {
    const selector = parseSelector(term);
    return [object.metadata.labels, retirement?.labels].some((labels) => selector && matchesLabels(labels, selector));
  }
  const retirementId = retirement && { group: 'davit.dev', kind: 'Retirement', namespace: '', name: retirement.name };
  return [id, retirementId].some((each) => each && isNamedBy([term], each));
}

function termsFor({ id, object }: Filterable): string[] {
  const labels = Object.entries(object.metadata.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  return [id.kind, nameOf(id), ...labels];
}
