// What may be answered from a phone, and what is stored about a question while it is there.
import * as z from 'zod';
import { plainText } from '../../base/text';
import type { Settings } from '../settings';
import type { Stored } from '../stored';
import { ALLOW, decides, DENY, readChoice } from './answers';
import { choiceSchema, commandAskedAbout, type Ask, type Part } from './question';

export type PhoneAnswers = Settings['webhookAnswers'];

/** About what an opened notification shows. The end of a longer command could be out of sight. */
const MOST_COMMAND_CHARACTERS = 500;
const MOST_COMMAND_LINES = 8;
/** Characters that take no room, or that reorder or break the text around them. */
const HIDDEN_CHARACTER = /[\p{Cf}\p{Zl}\p{Zp}]/u;

const phoneMessageSchema = z.object({
  /** ntfy's sequence id. A message that is sent again replaces itself, and this clears it. */
  id: z.string(),
  /** The part of the question that it is about. */
  part: z.number(),
  title: z.string(),
  text: z.string(),
  buttons: z.array(z.object({ label: z.string(), secret: z.string() })),
  /** What a written reply starts with. */
  code: z.string().optional(),
  sent: z.boolean().optional(),
});
export type PhoneMessage = Stored<typeof phoneMessageSchema>;

/** An open question as it is put to the phone. A secret is good for as long as its message is in here. */
const phoneOfferSchema = z.object({
  question: z.string(),
  /** Stands for the settings that it was made under. */
  settings: z.string(),
  /** Stands for the topic's address. */
  topic: z.string(),
  /** The name of the topic that its buttons post to. */
  tapTopic: z.string().optional(),
  messages: z.array(phoneMessageSchema),
  /** By part: what has been chosen so far. */
  choices: z.record(z.string(), choiceSchema),
});
export type PhoneOffer = Stored<typeof phoneOfferSchema>;

export const phoneStateSchema = z.object({
  offers: z.array(phoneOfferSchema),
  /** Messages that are still to be cleared from the phone. */
  stale: z.array(z.object({ id: z.string(), topic: z.string() })),
});
export type PhoneState = Stored<typeof phoneStateSchema>;

export const usesPhone = ({ webhookUrl, webhookFormat, webhookAnswers }: Settings): boolean =>
  webhookUrl !== '' && webhookFormat === 'ntfy' && webhookAnswers !== 'off';

/** A permission's command, if all of it is known and a notification can show it just as it is. */
export function commandShownInFull(ask: Ask): string | undefined {
  const command = commandAskedAbout(ask);
  if (!command || ask.tool?.subject !== command) return undefined;
  const fits = command.length <= MOST_COMMAND_CHARACTERS && command.split('\n').length <= MOST_COMMAND_LINES;
  return fits && plainText(command) === command && !HIDDEN_CHARACTER.test(command) ? command : undefined;
}

/** A question's parts, with only the answers that a phone may give. */
export function phoneParts(ask: Ask, answers: PhoneAnswers): Part[] {
  // A dialog's answer, such as trusting a folder, lasts as a standing permission does.
  const isAllowed = ask.kind === 'question' ? answers !== 'off' : ask.kind !== 'dialog' && answers === 'all';
  const once = commandShownInFull(ask) === undefined ? [DENY] : [ALLOW, DENY];
  return ask.parts.map((part) => ({
    ...part,
    options: part.options.filter(({ label }) => isAllowed && (ask.kind !== 'permission' || once.includes(label))),
    freeText: part.freeText && isAllowed && answers === 'all',
  }));
}

/** At a permission or a plan, written words refuse. Whoever writes "yes" means something else. */
export function agreesInWriting(ask: Ask, part: Part, text: string): boolean {
  if (!decides(ask)) return false;
  try {
    return readChoice(ask, part, text).labels.some((label) => label !== part.options.at(-1)?.label);
  } catch {
    // It is a near miss of a label.
    return true;
  }
}
