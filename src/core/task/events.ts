import * as z from 'zod';
import { answerSchema, questionViewSchema } from '../question/question';
import { diffSizeSchema } from '../review/review';
import { activities } from '../session/reading';
import type { Stored } from '../stored';
import { stepResultSchema } from './progress';
import { failureReasonSchema } from './task';

const event = <const Type extends string, Fields extends z.ZodRawShape>(type: Type, fields: Fields) =>
  z.object({ type: z.literal(type), ...fields });

const stepEnd = { step: z.number(), result: stepResultSchema };

/** Each event's own fields. Steps are counted from 0, attempts and cycles from 1. */
const eventBodySchema = z.discriminatedUnion('type', [
  event('task.queued', { title: z.string() }),
  event('task.started', { attempt: z.number() }),
  event('task.waiting', { reason: z.string() }),
  event('task.resumed', { attempt: z.number() }),
  event('task.completed', {
    state: z.enum(['review', 'done']),
    summary: z.string().optional(),
    description: z.string().optional(),
    diff: diffSizeSchema.optional(),
  }),
  event('task.failed', { reason: failureReasonSchema, detail: z.string() }),
  event('task.cancelled', { title: z.string() }),
  event('task.landed', {
    commits: z.array(z.object({ repo: z.string(), branch: z.string(), commit: z.string() })),
    unchecked: z.boolean().optional(),
  }),
  event('pr.opened', { url: z.string() }),
  event('pr.notice', { text: z.string(), url: z.string().optional() }),
  event('step.started', { step: z.number(), kind: stepResultSchema.shape.kind, name: z.string() }),
  event('step.completed', stepEnd),
  event('step.failed', stepEnd),
  event('step.skipped', stepEnd),
  event('question.asked', { question: questionViewSchema }),
  event('question.answered', { question: z.string(), by: answerSchema.shape.by, answer: z.string() }),
  event('question.withdrawn', { question: z.string() }),
  event('session.activity', { session: z.string(), activity: z.enum(activities), evidence: z.string() }),
  event('respawn.cycle', {
    cycle: z.number(),
    outcome: z.string(),
    durationMs: z.number(),
    tokens: z.number(),
    costUsd: z.number().optional(),
    diff: diffSizeSchema.optional(),
  }),
]);
export type EventBody = Stored<typeof eventBodySchema>;

/** `at` is in ISO 8601, and `task` is the task's id. */
export const eventSchema = eventBodySchema.and(z.object({ at: z.string(), task: z.string(), seq: z.number() }));
export type DroverEvent = Stored<typeof eventSchema>;

/** The store gives an event its number. */
export type NewEvent = EventBody & Pick<DroverEvent, 'at' | 'task'>;
