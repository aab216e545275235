import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { nearestLabel } from './near-miss';
import type { Ask, Choice, Part, Question, QuestionView, Reply } from './question';

export const ALLOW = 'Allow';
const ALLOW_FOR_TASK = 'Allow for this task';
const ALLOW_IN_REPOSITORY = 'Always allow in this repository';
export const APPROVE = 'Approve';
export const DENY = 'Deny';
const REJECT = 'Reject';

export const ASSUMPTION = 'Assumption:';

/** One part with these labels. */
export const choose = (text: string, labels: readonly string[], freeText = false): Part => ({
  text,
  options: labels.map((label) => ({ label })),
  multiple: false,
  freeText,
});

/** What a permission can be allowed for, beyond this once. */
export interface Offer {
  /** What allowing its like would cover, in words. */
  readonly reach: string;
  readonly prefixes: readonly string[];
}

interface StandingChoice {
  readonly label: string;
  readonly scope: 'task' | 'repository';
  /** Absent if it allows only the same request again. */
  readonly prefixes?: readonly string[];
}

const listed = (prefixes: readonly string[]): string => prefixes.map((prefix) => `"${prefix} …"`).join(' and ');

function standingChoices(prefixes: readonly string[] = []): StandingChoice[] {
  const exact: StandingChoice[] = [
    { label: ALLOW_FOR_TASK, scope: 'task' },
    { label: ALLOW_IN_REPOSITORY, scope: 'repository' },
  ];
  if (prefixes.length === 0) return exact;
  return [
    ...exact,
    { label: `Allow ${listed(prefixes)} for this task`, scope: 'task', prefixes },
    { label: `Always allow ${listed(prefixes)} in this repository`, scope: 'repository', prefixes },
  ];
}

/** The standing permission that a label stands for, if any. */
export const standingChoice = ({ prefixes }: Pick<Question, 'prefixes'>, label: string | undefined) =>
  standingChoices(prefixes).find((choice) => choice.label === label);

/** Gives a permission or a plan the choices that are the same for every CLI. Free text refuses, and says why. */
export function withChoices(ask: Ask, offer?: Offer): Ask & Pick<Question, 'prefixes'> {
  if (ask.kind === 'plan') return { ...ask, parts: [choose(ask.text, [APPROVE, REJECT], true)] };
  if (ask.kind !== 'permission') return ask;
  const standing = (offer ? standingChoices(offer.prefixes) : []).map(({ label, prefixes }) => ({
    label,
    description: prefixes ? 'with any arguments' : offer?.reach,
  }));
  const options = [{ label: ALLOW }, ...standing, { label: DENY }];
  const parts = [{ text: ask.text, options, multiple: false, freeText: true }];
  return { ...ask, parts, ...(offer?.prefixes.length && { prefixes: offer.prefixes }) };
}

type Kind = Pick<Question, 'kind' | 'prefixes'>;

/** Whether the answer allows or refuses something. */
export const decides = ({ kind }: Kind): boolean => kind === 'permission' || kind === 'plan';

/** Reads an answer as a client gave it, and refuses one that does not fit the question. */
export function readChoices(question: Pick<Ask, 'kind' | 'parts'>, answer: string | readonly Choice[]): Choice[] {
  const { parts } = question;
  const given = typeof answer !== 'string' ? answer : parts.length === 1 ? [answer] : answer.trim().split(/\r?\n/);
  if (given.length !== parts.length) {
    const message = `This question has ${parts.length} parts, and the answer has ${given.length}. Give a line for each.`;
    throw new DroverError('invalid_answer', message);
  }
  return parts.map((part, index) => readChoice(question, part, given[index] ?? ''));
}

/** Reads the answer to one part. A string is a label if it spells one, and else the user's own words. */
export const readChoice = (question: Kind, part: Part, given: string | Choice): Choice =>
  checked(part, typeof given === 'string' ? fromText(part, given, decides(question)) : given);

function fromText(part: Part, text: string, yesOrNo: boolean): Choice {
  const find = (name: string) => part.options.find(({ label }) => label.toLowerCase() === name.trim().toLowerCase());
  const whole =
    find(text) ??
    (yesOrNo && /^(y|yes|ok|allow|approve|accept)$/i.test(text.trim()) ? part.options[0] : undefined) ??
    (yesOrNo && /^(n|no|deny|reject)$/i.test(text.trim()) ? part.options.at(-1) : undefined);
  if (whole) return { labels: [whole.label] };
  // A label that names a prefix has marks that a shell drops or a keyboard lacks.
  const bare = (label: string) =>
    label
      .toLowerCase()
      .replace(/["“”…]|\.{3}/g, '')
      .replace(/\s+/g, ' ')
      .trim();
  const unmarked = yesOrNo && part.options.find(({ label }) => label.includes('…') && bare(label) === bare(text));
  if (unmarked) return { labels: [unmarked.label] };
  // Sent as the user's own words, a near miss of "Allow" would refuse.
  const meant =
    yesOrNo &&
    nearestLabel(
      text,
      part.options.map(({ label }) => label),
    );
  if (meant) {
    const message = `"${oneLine(text, 80)}" is not one of the choices; did you mean "${meant}"? Nothing was changed.`;
    throw new DroverError('invalid_answer', message, { meant });
  }
  const several = part.multiple ? text.split(',').map(find) : [undefined];
  return several.every((option) => option !== undefined)
    ? { labels: several.map(({ label }) => label) }
    : { labels: [], text };
}

function checked(part: Part, { labels, text }: Choice): Choice {
  const offered = part.options.map(({ label }) => label);
  const refuse = (why: string) => {
    const choices =
      offered.length > 0
        ? ` The choices are: ${offered.map((label) => (label.includes(',') ? `"${label}"` : label)).join(', ')}.`
        : '';
    return new DroverError('invalid_answer', `"${oneLine(part.text, 80)}" ${why}.${choices}`);
  };
  const written = text?.trim() ? text : undefined;
  const unknown = labels.find((label) => !offered.includes(label));
  if (unknown !== undefined) throw refuse(`has no choice "${oneLine(unknown, 80)}"`);
  if (written !== undefined && !part.freeText) throw refuse(`has no choice "${oneLine(written, 80)}"`);
  if (labels.length > 1 && !part.multiple) throw refuse('takes one choice');
  if (labels.length === 0 && written === undefined) throw refuse('needs an answer');
  return { labels, text: written };
}

/** The first label chosen. */
export const chosen = ({ answer }: Question): string | undefined => answer?.choices[0]?.labels[0];

/** What a passed deadline did to the question, if that is how it ended. */
export const lapsedInto = ({ answer, deadline }: Question) => (answer?.by === 'deadline' ? deadline?.then : undefined);

export const choiceText = ({ labels, text }: Choice): string => [...labels, ...(text ? [text] : [])].join(', ');

/** What sending a choice does, in words for before it is sent and for after. */
export function effectOf(question: Kind, choice: Choice): { will: string; did: string } {
  const [label] = choice.labels;
  if (!decides(question)) {
    const words = oneLine(choiceText(choice), 200);
    return label === undefined
      ? { will: 'send as your answer', did: `sent "${words}"` }
      : { will: `choose "${words}"`, did: `chose "${words}"` };
  }
  if (label === undefined) {
    const reason = oneLine(choice.text ?? '', 200);
    return { will: 'refuse, with this as your reason', did: `refused, with your reason "${reason}"` };
  }
  if (label === DENY || label === REJECT) return { will: 'refuse', did: 'refused' };
  if (label === APPROVE) return { will: 'approve the plan', did: 'approved the plan' };
  const standing = standingChoice(question, label);
  const where = !standing ? 'once' : standing.scope === 'task' ? 'for this task' : 'always in this repository';
  const scope = standing?.prefixes ? `${listed(standing.prefixes)} ${where}` : where;
  return { will: `allow ${scope}`, did: `allowed ${scope}` };
}

/** The answer as text, for a prompt, a command or the timeline. */
export function answerText(question: Question): string {
  const choices = question.answer?.choices ?? [];
  if (choices.length === 0) return unansweredText(question);
  const texts = choices.map(choiceText);
  if (texts.length === 1) return texts.join('');
  return texts.map((text, index) => `${question.parts[index]?.text ?? ''} ${text}`).join('\n');
}

function unansweredText(question: Question): string {
  if (lapsedInto(question) === 'decide' && question.kind === 'question') {
    return (
      'Nobody is here to answer. Choose what seems best and carry on. ' +
      `In your final message, state your choice on a line that starts with "${ASSUMPTION}".`
    );
  }
  return decides(question)
    ? 'Nobody is here to approve this, so it is refused. Do what you can without it, and say what is left.'
    : 'Nobody is here to answer. Do what you can without an answer, and say what is left.';
}

/** The answer as the agent takes it. Only a chosen label ever allows anything. */
export function replyTo(question: Question): Reply {
  const choices = question.answer?.choices ?? [];
  if (choices.length === 0) return { kind: 'deny', message: unansweredText(question) };
  if (!decides(question)) return { kind: 'choices', choices };
  const label = chosen(question);
  if (label !== undefined && label !== DENY && label !== REJECT) return { kind: 'allow' };
  return { kind: 'deny', message: choices[0]?.text ?? 'The user said no.' };
}

export function questionView({ key, lapses, delivery, ...question }: Question, title: string): QuestionView {
  const options = question.parts[0]?.options.map(({ label }) => label) ?? [];
  const terminal = question.kind === 'dialog' ? question.session : lapses?.session;
  return { ...question, title, options, ...(terminal && { terminal }) };
}
