import * as z from 'zod';
import { activities, readingSchema } from '../../core/session/reading';
import type { Screen } from '../../core/session/terminal';
import type { Stored } from '../../core/stored';
import { askingSchema, type Asking } from '../asks';
import { complaintSchema } from '../trouble';

/** The terminal as a person sees it. While an engine catches up with the journal, it has a title but no lines. */
export interface View extends Pick<Screen, 'cols' | 'lines' | 'brightLines' | 'cursor' | 'bracketedPaste'> {
  readonly title: string;
  /** The latest OSC 9 or 777 since the CLI was last seen to start work. */
  readonly notification?: string;
  /** The value of the latest `memo` signal. */
  readonly memo?: unknown;
}

/** `selected` is the index of the row that Enter would take. */
const menuSchema = z.object({
  labels: z.array(z.string()),
  selected: z.number(),
  ticked: z.array(z.string()).optional(),
});
export type Menu = Stored<typeof menuSchema>;

export const backgroundWorkSchema = readingSchema.shape.background.unwrap();
export type BackgroundWork = Stored<typeof backgroundWorkSchema>;

/** What a CLI's rules make of one view. They know nothing of time: the detector waits out whatever might be a flash. */
export const screenStateSchema = z.object({
  /** `unknown` for whatever is not positively recognised, a blank screen included. */
  activity: z.enum(activities).exclude(['exited']),
  evidence: z.string(),
  /** The text in the input box, less any placeholder. Absent unless keys would go to that box. */
  input: z.string().optional(),
  /** With `permission`, `plan`, `question` and `dialog`. It must not change as the selection moves. */
  ask: askingSchema.optional(),
  menu: menuSchema.optional(),
  /** With `limit` and `error`. */
  complaint: complaintSchema.optional(),
  /** With a `limit` or `error` that sits in a menu: the label that leads back to the prompt at no cost. */
  dismiss: z.string().optional(),
  /** With `idle`: start-up may not be over, so the detector waits longer before it believes this. */
  doubtful: z.boolean().optional(),
  background: backgroundWorkSchema.optional(),
  /** The last thing shown is that the turn was cut short. */
  interrupted: z.boolean().optional(),
  /** The last thing shown is that this command is over, or had nothing to do. For `clear`: an empty conversation. */
  finished: z.enum(['clear', 'init', 'compact']).optional(),
  /** The agent's last message, for when neither a hook nor a transcript gives it. */
  message: z.string().optional(),
  conversationMissing: z.boolean().optional(),
});
export type ScreenState = Stored<typeof screenStateSchema>;

export const showsAsk = (ask: Asking, evidence: string, menu?: Menu): ScreenState => ({
  activity: ask.kind,
  evidence,
  ask,
  menu,
});

/** Turns `idle` into `background` if any shells still run. */
export const withShells = (state: ScreenState, shells: number, evidence: string): ScreenState =>
  state.activity === 'idle' && shells > 0
    ? { ...state, activity: 'background', evidence, background: { shells, agents: 0 } }
    : state;
