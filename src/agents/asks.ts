import * as z from 'zod';
import { gist, oneLine } from '../base/text';
import { askSchema, type Option, type Part } from '../core/question/question';
import type { Stored } from '../core/stored';

/** An ask before the detector has given it a key. */
export const askingSchema = askSchema.omit({ key: true });
export type Asking = Stored<typeof askingSchema>;

export const permissionAsk = (text: string, about: Pick<Asking, 'detail' | 'tool' | 'location'>): Asking => ({
  kind: 'permission',
  text,
  parts: [],
  ...about,
});

/** Unless the command is known in full, no standing permission may match it. */
export const commandAsk = (text: string, command: string, knownInFull = true): Asking =>
  permissionAsk(text, {
    detail: { format: 'command', text: command },
    tool: { name: 'shell', ...(knownInFull && { subject: command }) },
  });

export const planAsk = (detail: Asking['detail'], text = 'Go ahead with this plan?'): Asking => ({
  kind: 'plan',
  text,
  parts: [],
  ...(detail && { detail }),
});

/** With no `options`, it can be answered only in the terminal. */
export const dialogAsk = (text: string, options?: readonly Option[]): Asking => ({
  kind: 'dialog',
  text,
  parts: options ? [{ text, options, multiple: false, freeText: false }] : [],
});

/** A question with one answer, which may be the user's own words. */
export const singleChoice = (text: string, options: readonly Option[] = []): Part => ({
  text,
  options,
  multiple: false,
  freeText: true,
});

/** A question as the model gives it to a CLI's tool for asking. All the built-in CLIs have these fields. */
export const toolQuestionSchema = z.object({
  question: z.string(),
  multiSelect: z.boolean().default(false),
  options: z.array(z.object({ label: z.string(), description: z.string().optional().catch(undefined) })).default([]),
});

export const questionAsk = (parts: readonly Part[]): Asking => ({
  kind: 'question',
  text: parts.map(({ text }) => text).join('\n'),
  parts,
});

/** The parts from the one on the screen onwards, since a person may have answered some. None if it is not among them. */
export function fromShown(parts: readonly Part[], shown: Asking): readonly Part[] {
  const seen = gist(shown.text);
  const gists = parts.map(({ text }) => gist(text));
  const index = gists.includes(seen) ? gists.indexOf(seen) : gists.findIndex((whole) => whole.includes(seen));
  return index < 0 ? [] : parts.slice(index);
}

export const DENIAL_OPENING = 'The user declined this:';

/**
 * Where saying no on the screen ends the turn, this prompt lets the agent go on. It names what was refused, since a
 * CLI may drop that call from the conversation.
 */
export const denial = (ask: Asking, message: string): string =>
  `${DENIAL_OPENING} ${oneLine(ask.tool?.subject ?? ask.text, 300)}\n\n${message}`.trimEnd();

const marked = (mark: string, text = ''): string[] =>
  text === ''
    ? []
    : text
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => mark + line);

/** What an edit tool is about to do, as the lines of a diff. */
export const replacementDiff = (before: string | undefined, after: string | undefined): string =>
  [...marked('-', before), ...marked('+', after)].join('\n');
