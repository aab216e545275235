import * as z from 'zod';

export interface Location {
  /** An absolute path. */
  readonly file: string;
  /** Counted from 1. */
  readonly line?: number;
}

export interface Option {
  readonly label: string;
  readonly description?: string;
}

/** One thing to answer. An agent can ask several at once. */
export interface Part {
  readonly text: string;
  readonly options: readonly Option[];
  readonly multiple: boolean;
  readonly freeText: boolean;
}

/** What the user chose or wrote for one part. */
export interface Choice {
  readonly labels: readonly string[];
  readonly text?: string;
}

/** A request to use a tool, in a form that a standing permission can match. */
export const toolUseSchema = z.object({
  /** `shell` for a command, `edit` for a file change, else the CLI's name for the tool. */
  name: z.string(),
  /** The whole command, path or URL. Absent if it is not known in full, and then nothing matches it. */
  subject: z.string().optional(),
});
export type ToolUse = Readonly<z.output<typeof toolUseSchema>>;

/** Something that waits for a person, as its asker puts it. */
export interface Ask {
  /** The same for as long as this is being asked, also after a hand-over; different if it is asked again. */
  readonly key: string;
  readonly kind: 'question' | 'permission' | 'plan' | 'dialog';
  readonly text: string;
  /** The whole command, diff or plan. */
  readonly detail?: { readonly format: 'markdown' | 'command' | 'diff' | 'text'; readonly text: string };
  /** An agent leaves this empty for a permission or a plan: the engine offers the same choices for every CLI. */
  readonly parts: readonly Part[];
  readonly location?: Location;
  readonly tool?: ToolUse;
}

/** An answer as an agent takes it. `deny` also declines a question. */
export type Reply =
  | { readonly kind: 'allow' }
  | { readonly kind: 'deny'; readonly message: string }
  | { readonly kind: 'choices'; readonly choices: readonly Choice[] };

export interface Question extends Ask {
  readonly id: string;
  readonly task: string;
  /** The session whose screen shows it. Absent when Drover or a step asks. */
  readonly session?: string;
  /** A step ended by asking it, so the step can be skipped instead. */
  readonly step?: boolean;
  /** It is about what a session is doing, and is withdrawn when the session does something else. */
  readonly lapses?: { readonly session: string; readonly activity: string };
  /** How far the answer has got to the session's agent: `told` in a prompt, as the session had ended, or `taken`. */
  readonly delivery?: 'told' | 'taken';
  readonly attempt: number;
  readonly askedAtMs: number;
  /** When it answers itself, and how. */
  readonly deadline?: { readonly atMs: number; readonly then: 'accept' | 'deny' | 'skip' | 'fail' | 'decide' };
  readonly state: 'open' | 'answered' | 'withdrawn';
  readonly answer?: Answer;
}

export interface Answer {
  readonly by: 'user' | 'rule' | 'deadline';
  /** One for each part. None when a deadline passed, whose `then` says what to do. */
  readonly choices: readonly Choice[];
  readonly atMs: number;
}

/** A question as clients see it. `options` are the labels of its first part. */
export type QuestionView = Omit<Question, 'key' | 'lapses' | 'delivery'> & {
  readonly title: string;
  readonly options: readonly string[];
};
