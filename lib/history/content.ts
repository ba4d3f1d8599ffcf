import { generatedNameFor } from '../input/normalize.ts';
import { CRD } from '../kinds/custom-resource-definition.ts';
import { rulesOf } from '../kinds/index.ts';
import { isLeftOut } from '../plan/desired/filter.ts';
import type { InputObject, Plan, Removal } from '../plan/types.ts';
import type { RevisionEntry } from '../release/revision-index.ts';
import { settingsOf } from '../resource/annotations.ts';
import { type Identity, identityKey, kindKey } from '../resource/identity.ts';
import { isSecret, type KubeObject } from '../resource/object.ts';
import { isMember } from '../resource/ownership-marks.ts';
import type { LiveObject, Manifest } from '../resource/resource.ts';
import type { Reporting } from '../session.ts';

/** What a revision stores. */
export interface RevisionContent {
  /** The rendered objects, with their namespaces and generated names filled in, and without the ownership marks. */
  readonly objects: readonly InputObject[];
  /** The templates of the Helm hooks, for a later rollback or teardown. */
  readonly hooks: readonly KubeObject[];
  /** The members that the revision has no template for. A rollback neither writes nor prunes them. */
  readonly untouched: readonly Identity[];
  /** The objects that existed before this run made them members. A rollback to an earlier revision doesn't prune them. */
  readonly adopted: readonly Identity[];
  /**
   * The parts of the objects that the run knew to be secret. They may come from a Secret that the revision doesn't
   * hold, or holds with another value, and must be redacted whenever the revision is shown.
   */
  readonly secretTexts: readonly string[];
}

/**
 * Returns the content of a plan's revision: the objects that it deploys, and for the members that it leaves alone, their
 * templates from `base`. A member that has none there is listed as untouched, so that a rollback can't prune it.
 */
export function contentOf(
  plan: Plan,
  base: RevisionContent | undefined,
  secretsIn: Reporting['secretsIn'],
): RevisionContent {
  const { steps, removals, wanted, excluded, policy } = plan;
  // An ejson Secret that another release shares is in the input, but is not a member.
  const shared = steps.filter(
    (step) => step.action === 'none' && step.live && !isMember({ ...step, object: step.live }, policy.release),
  );
  const deployed = without(policy.mode === 'deploy' ? wanted : [], shared);
  // Whoever may read the release's namespace must not get to read the Secrets of others.
  const foreignSecrets = deployed.filter(({ id, body }) => isSecret(body) && id.namespace !== policy.release.namespace);

  const leftAlone = membersLeftAlone(plan);
  // An object of the input that the run leaves out stays in the revision, even if someone has deleted it by hand.
  const carriedKeys = new Set([...idsOf(leftAlone), ...excluded, ...idsOf(without(wanted, deployed))].map(identityKey));
  const carried = without(base?.objects ?? [], [
    ...deployed,
    ...removals.filter(({ retirement }) => retirement),
  ]).filter(({ id }) => carriedKeys.has(identityKey(id)));
  const objects = [...without(deployed, foreignSecrets), ...carried].map(({ id, body }) => ({ id, body }));
  const isForeignSecret = (body: KubeObject): boolean =>
    isSecret(body) && (body.metadata.namespace || policy.release.namespace) !== policy.release.namespace;
  const hooks =
    policy.mode === 'deploy'
      ? plan.hookTemplates.map(({ body }) => body).filter((body) => !isForeignSecret(body))
      : (base?.hooks ?? []);
  return {
    objects,
    hooks,
    adopted: idsOf(steps.filter(({ action }) => action === 'adopt')),
    secretTexts: secretsIn(
      [...objects.map(({ body }) => body), ...hooks].map((body) => (isSecret(body) ? body.metadata : body)),
    ),
    untouched: idsOf([...foreignSecrets, ...without(leftAlone, carried)]),
  };
}

/** Returns a revision's content, in which the objects that later revisions adopted count as untouched. */
export function withLaterAdoptions(content: RevisionContent, later: readonly RevisionContent[]): RevisionContent {
  const adopted = later.flatMap((each) => each.adopted).map((id) => ({ id }));
  return { ...content, untouched: [...content.untouched, ...idsOf(without(adopted, content.objects))] };
}

/** Turns stored objects into input. */
export function storedManifests(bodies: readonly KubeObject[], { number }: RevisionEntry): Manifest[] {
  return bodies.map((body) => ({
    body,
    source: `revision ${number}`,
    settings: settingsOf(body.metadata.annotations),
    generatedName: generatedNameFor(body),
  }));
}

/** Returns the members that a plan neither deploys nor means to remove. */
export function membersLeftAlone({ unwrittenMembers, removals, wanted, policy }: Plan): LiveObject[] {
  // A Retirement's target that stays must not be pruned by a rollback, which knows nothing of the Retirement.
  const isPostponed = (removal: Removal): boolean =>
    !policy.prune || isLeftOut(removal, policy) || (removal.retirement !== undefined && removal.fate !== 'prune');
  const leaving = removals.filter((removal) => !isPostponed(removal));
  return without(unwrittenMembers, [...(policy.mode === 'deploy' ? wanted : []), ...leaving]);
}

/** Checks whether a rollback leaves objects of this kind as they are. It runs no task again, and changes no CRD. */
export function isNeverRestored({ id, body }: InputObject): boolean {
  return rulesOf(body).task !== undefined || kindKey(id) === CRD;
}

interface Identified {
  readonly id: Identity;
}

function idsOf(objects: readonly Identified[]): Identity[] {
  return objects.map(({ id }) => id);
}

function without<Item extends Identified>(items: readonly Item[], others: readonly Identified[]): Item[] {
  const keys = new Set(idsOf(others).map(identityKey));
  return items.filter(({ id }) => !keys.has(identityKey(id)));
}
