/** The meaning of a phase, a condition type or a reason. `good` means that a step succeeded, but more may follow. */
export type WordMeaning = 'failed' | 'error' | 'in-progress' | 'paused' | 'ready' | 'good';

/** Only the start of a long text is read, because the rest may quote anything. */
const MAX_CHARACTERS = 120;

function setOf(words: string): ReadonlySet<string> {
  return new Set(words.trim().split(/\s+/));
}

const FAILED = setOf('failed failure aborted fatal');
const ERRORS = setOf(`
  error errors errored err fail failing failures fault faulted degraded invalid rejected denied refused forbidden
  unauthorized broken crash crashed stalled stuck blocked terminal unrecoverable conflict conflicted conflicts missing
  lost expired timeout timedout exceeded insufficient misconfigured orphan orphaned violation unreachable unschedulable
  unsupported offline disconnected incompatible critical red yellow cancelled canceled inconclusive backoff
  fallback`);
/** Work on an object that has never been ready. Some operators leave such a condition True permanently. */
const STARTING = setOf(`
  pending creating provisioning initializing initialising installing starting bootstrapping preparing waiting awaiting
  queued partial partially incomplete`);
const CHANGING = setOf(`
  progress inprogress progressing reconciling updating upgrading deploying rolling scaling resizing restarting applying
  syncing migrating restoring recovering processing configuring reconfiguring building issuing promoting retrying
  rebalancing deleting terminating stopping outdated`);
const PAUSED = setOf('paused suspended hibernated hibernating stopped halted');
const READY = setOf(`
  ready available healthy running succeeded success successful successfully complete completed finished done deployed
  provisioned programmed established bound active online green ok up compliant`);
const GOOD = setOf(`
  accepted admitted applied approved attached configured connected created initialized installed issued promoted
  reachable reconciled registered released resolved satisfied scheduled started sync synced synchronized updated
  uptodate valid validated verified`);
/** These end in -ing, but name a steady state or a thing, not work in progress. */
const NOT_ACTIVITIES = setOf(`
  running serving listening watching monitoring replicating streaming polling operating working accepting passing
  following leading existing logging routing networking binding warning nothing`);
const FIRST_PHASES = setOf('new init unknown submitted requested');
const NEGATIONS = setOf('not no non out never');

/** Splits text such as `NotReady`, `NOT_READY` or `not ready` into lower-case words. */
export function wordsOf(text: string): string[] {
  const spaced = text
    .slice(0, MAX_CHARACTERS)
    .replaceAll(/up[ _-]?to[ _-]?date/gi, ' uptodate ')
    .replaceAll(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, ' ');
  return spaced.toLowerCase().match(/[a-z]+/g) ?? [];
}

/** Returns the most severe meaning among these words, or undefined if none of them is known. */
export function meaningOf(words: readonly string[]): WordMeaning | undefined {
  const negation = words.findIndex((word) => NEGATIONS.has(word));
  const meanings = words.map((word, index) => {
    const meaning = meaningOfWord(word);
    return negation >= 0 && index > negation ? oppositeOf(meaning) : meaning;
  });
  const worstFirst = ['failed', 'error', 'paused', 'in-progress', 'ready', 'good'] as const;
  return worstFirst.find((meaning) => meanings.includes(meaning));
}

/**
 * Like `meaningOf`, but for a phase. Operators invent their own phases, and one that ends in -ing nearly always means
 * work in progress.
 */
export function meaningOfPhase(words: readonly string[]): WordMeaning | undefined {
  const phrase = words.join(' ');
  if (phrase === 'down') return 'error';
  if (FIRST_PHASES.has(phrase)) return 'in-progress';
  const meaning = meaningOf(words);
  // In `ProvisioningSucceeded`, the last word says that the activity is over.
  if (meaning === 'in-progress' && /^\w+ing (succeeded|successful|completed?|finished|done)$/.test(phrase))
    return 'good';
  if (meaning !== undefined && !isPositive(meaning)) return meaning;
  return [words[0], words.at(-1)].some(isActivity) ? 'in-progress' : meaning;
}

function isActivity(word = ''): boolean {
  return word.length > 5 && word.endsWith('ing') && !NOT_ACTIVITIES.has(word);
}

export function isPositive(meaning: WordMeaning | undefined): boolean {
  return meaning === 'ready' || meaning === 'good';
}

/** Checks whether the word names work that can be in progress while the object is still ready with its old spec. */
export function isChange(word: string): boolean {
  return CHANGING.has(word);
}

function meaningOfWord(word: string): WordMeaning | undefined {
  if (FAILED.has(word)) return 'failed';
  if (ERRORS.has(word)) return 'error';
  if (STARTING.has(word) || CHANGING.has(word)) return 'in-progress';
  if (PAUSED.has(word)) return 'paused';
  if (READY.has(word)) return 'ready';
  if (GOOD.has(word)) return 'good';
  const stem = /^(?:un|not|non)(.+)/.exec(word)?.[1] ?? '';
  return READY.has(stem) || GOOD.has(stem) ? 'error' : undefined;
}

function oppositeOf(meaning: WordMeaning | undefined): WordMeaning | undefined {
  if (isPositive(meaning)) return 'in-progress';
  return meaning === 'failed' || meaning === 'error' ? 'good' : undefined;
}
