import * as z from 'zod';
import { activities } from '../session/reading';
import type { Stored } from '../stored';

const timelineNoteSchema = z.object({
  kind: z.enum([
    'state',
    'prompt',
    'message',
    'tool',
    'question',
    'answer',
    'plan',
    'step',
    'check',
    'cycle',
    'decision',
    'warning',
    'activity',
  ]),
  /** One line. A decision gives its reason here. */
  text: z.string(),
  /** The full prompt, message, plan or output. */
  detail: z.string().optional(),
  session: z.string().optional(),
  /** On `activity` and `state` entries: what the task was doing from then on. */
  lane: z.enum([...activities, 'queued', 'waiting', 'ended']).optional(),
  /** Entries with the same id are one entry, written again after a hand-over. */
  id: z.string().optional(),
});
export type TimelineNote = Stored<typeof timelineNoteSchema>;

export const timelineEntrySchema = timelineNoteSchema.extend({
  atMs: z.number(),
  attempt: z.number(),
});
export type TimelineEntry = Stored<typeof timelineEntrySchema>;
