import { InputError, mapReportingAll, messageOf } from '../../errors.ts';
import { CRD, definitionName } from '../../kinds/custom-resource-definition.ts';
import { isCustom } from '../../kinds/index.ts';
import { kindKey, type ApiResource } from '../../resource/identity.ts';
import type { KubeObject } from '../../resource/object.ts';
import { settingsOfInstances, type Settings } from '../../resource/annotations.ts';
import { questionKey, type Facts, type Question } from '../cluster-state.ts';
import { isAwaited } from './resolve-kinds.ts';
import type { Intent, Policy } from '../types.ts';

/** The CRDs to read, since they may say how their instances are judged. Those of the input speak for themselves. */
export function definitionQuestions(intent: Intent, policy: Policy): Question[] {
  const own = definitionsIn(intent);
  const names = new Set(judgedApis(intent, policy).map(definitionName));
  return [...names].filter((name) => !own.has(name)).map((definition) => ({ about: 'definition', definition }));
}

/** Gives each custom resource and successor the settings of its CRD, where it has none of its own. */
export function withDefinitions(intent: Intent, facts: Facts, policy: Policy): Intent {
  const own = definitionsIn(intent);
  const read = (definition: string): [string, Settings] => {
    const crd = own.get(definition) ?? facts.get(questionKey({ about: 'definition', definition }))?.objects[0]?.object;
    try {
      return [definition, settingsOfInstances(crd?.metadata.annotations)];
    } catch (error) {
      throw new InputError(`The instances of ${definition} can't be judged, since on that CRD ${messageOf(error)}`);
    }
  };
  const settings = new Map(mapReportingAll([...new Set(judgedApis(intent, policy).map(definitionName))], read));
  if (settings.size === 0) return intent;
  const defaultsOf = (api: ApiResource | undefined): Settings | undefined => api && settings.get(definitionName(api));
  return {
    ...intent,
    resources: intent.resources.map((each) => ({ ...each, settings: { ...defaultsOf(each.api), ...each.settings } })),
    retirements: intent.retirements.map((each) => ({
      ...each,
      successorSettings: defaultsOf(each.successorList?.api),
    })),
  };
}

export function definitionWarnings(questions: readonly Question[], facts: Facts): string[] {
  const unread = questions.filter((question) => facts.get(questionKey(question))?.failures.length);
  const names = unread.flatMap((question) => (question.about === 'definition' ? [question.definition] : []));
  if (names.length === 0) return [];
  return [`Without the right to get the CRD ${names.join(' or ')}, any rollout conditions on it go unused.`];
}

function definitionsIn({ resources }: Intent): Map<string, KubeObject> {
  return new Map(resources.filter(({ id }) => kindKey(id) === CRD).map(({ id, body }) => [id.name, body]));
}

function judgedApis({ resources, retirements }: Intent, { mode }: Policy): ApiResource[] {
  const deployed = mode === 'deploy' ? resources.map(({ api }) => api) : [];
  const successors = retirements.flatMap(
    ({ successorList, when }) => (when?.state === 'ready' && successorList?.api) || [],
  );
  return [...deployed, ...successors].filter((api) => isCustom(api) && !isAwaited(api));
}
