import * as z from 'zod';
import { oneLine } from '../../base/text';
import type { Stored } from '../stored';

const locationSchema = z.object({
  /** An absolute path. */
  file: z.string(),
  /** Counted from 1. */
  line: z.number().optional(),
});
export type Location = Stored<typeof locationSchema>;

export const optionSchema = z.object({
  label: z.string(),
  description: z.string().optional(),
});
export type Option = Stored<typeof optionSchema>;

/** One thing to answer. An agent can ask several at once. */
export const partSchema = z.object({
  text: z.string(),
  options: z.array(optionSchema),
  multiple: z.boolean(),
  freeText: z.boolean(),
});
export type Part = Stored<typeof partSchema>;

/** What the user chose or wrote for one part. */
export const choiceSchema = z.object({
  labels: z.array(z.string()),
  text: z.string().optional(),
});
export type Choice = Stored<typeof choiceSchema>;

/** A request to use a tool, in a form that a standing permission can match. */
export const toolUseSchema = z.object({
  /** `shell` for a command, `edit` for a file change, else the CLI's name for the tool. */
  name: z.string(),
  /** The whole command, path or URL. Absent if it is not known in full, and then nothing matches it. */
  subject: z.string().optional(),
});
export type ToolUse = Stored<typeof toolUseSchema>;

/** Something that waits for a person, as its asker puts it. */
export const askSchema = z.object({
  /** The same for as long as this is being asked, also after a hand-over; different if it is asked again. */
  key: z.string(),
  kind: z.enum(['question', 'permission', 'plan', 'dialog']),
  text: z.string(),
  /** The whole command, diff or plan. */
  detail: z.object({ format: z.enum(['markdown', 'command', 'diff', 'text']), text: z.string() }).optional(),
  /** An agent leaves this empty for a permission or a plan: the engine offers the same choices for every CLI. */
  parts: z.array(partSchema),
  location: locationSchema.optional(),
  tool: toolUseSchema.optional(),
});
export type Ask = Stored<typeof askSchema>;

/** An answer as an agent takes it. `deny` also declines a question. */
export type Reply =
  | { readonly kind: 'allow' }
  | { readonly kind: 'deny'; readonly message: string }
  | { readonly kind: 'choices'; readonly choices: readonly Choice[] };

export const answerSchema = z.object({
  by: z.enum(['user', 'rule', 'deadline']),
  /** One for each part. None when a deadline passed, whose `then` says what to do. */
  choices: z.array(choiceSchema),
  atMs: z.number(),
});
export type Answer = Stored<typeof answerSchema>;

export const questionSchema = askSchema.extend({
  id: z.string(),
  task: z.string(),
  /** The session whose screen shows it. Absent when Drover or a step asks. */
  session: z.string().optional(),
  /** A step ended by asking it, so the step can be skipped instead. */
  step: z.boolean().optional(),
  /** It is about what a session is doing, and is withdrawn when the session does something else. */
  lapses: z.object({ session: z.string(), activity: z.string() }).optional(),
  /** How far the answer has got to the session's agent: `told` in a prompt, as the session had ended, or `taken`. */
  delivery: z.enum(['told', 'taken']).optional(),
  /** The command prefixes that its choices offer to allow. */
  prefixes: z.array(z.string()).optional(),
  attempt: z.number(),
  askedAtMs: z.number(),
  /** When it answers itself, and how. */
  deadline: z.object({ atMs: z.number(), then: z.enum(['accept', 'deny', 'skip', 'fail', 'decide']) }).optional(),
  state: z.enum(['open', 'answered', 'withdrawn']),
  answer: answerSchema.optional(),
});
export type Question = Stored<typeof questionSchema>;

/** A question as clients see it. `options` are the labels of its first part. */
export const questionViewSchema = questionSchema
  .omit({ key: true, lapses: true, delivery: true })
  .extend({ title: z.string(), options: z.array(z.string()) })
  // The session in whose terminal a person can deal with it, for a dialog or a screen that no rule knows.
  .extend({ terminal: z.string().optional() });
export type QuestionView = Stored<typeof questionViewSchema>;

/** The command that a permission is about, as far as it is known. */
export const commandAskedAbout = ({ kind, detail }: Pick<Ask, 'kind' | 'detail'>): string | undefined =>
  kind === 'permission' && detail?.format === 'command' ? detail.text : undefined;

/** A question for where its detail is not shown. Some CLIs leave the command out of their own words. */
export function headline(ask: Pick<Ask, 'kind' | 'text' | 'detail'>): string {
  const command = commandAskedAbout(ask);
  return command ? `Run ${oneLine(command, 250)}?` : ask.text;
}
