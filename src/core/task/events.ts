import type { Answer, QuestionView } from '../question/question';
import type { DiffSize } from '../review/review';
import type { Activity } from '../session/reading';
import type { StepResult } from './progress';
import type { FailureReason } from './task';

interface StepEnd {
  readonly step: number;
  readonly result: StepResult;
}

/** Each event's own fields. Steps are counted from 0, attempts and cycles from 1. */
interface Payloads {
  'task.queued': { readonly title: string };
  'task.started': { readonly attempt: number };
  'task.waiting': { readonly reason: string };
  'task.resumed': { readonly attempt: number };
  'task.completed': { readonly state: 'review' | 'done'; readonly summary?: string; readonly diff?: DiffSize };
  'task.failed': { readonly reason: FailureReason; readonly detail: string };
  'task.cancelled': { readonly title: string };
  'task.landed': { readonly commits: readonly { repo: string; branch: string; commit: string }[] };
  'step.started': { readonly step: number; readonly kind: StepResult['kind']; readonly name: string };
  'step.completed': StepEnd;
  'step.failed': StepEnd;
  'step.skipped': StepEnd;
  'question.asked': { readonly question: QuestionView };
  'question.answered': { readonly question: string; readonly by: Answer['by']; readonly answer: string };
  'question.withdrawn': { readonly question: string };
  'session.activity': { readonly session: string; readonly activity: Activity; readonly evidence: string };
  'respawn.cycle': {
    readonly cycle: number;
    readonly outcome: string;
    readonly durationMs: number;
    readonly tokens: number;
    readonly costUsd?: number;
    readonly diff?: DiffSize;
  };
}

export type EventBody = { [Type in keyof Payloads]: { readonly type: Type } & Payloads[Type] }[keyof Payloads];

/** `at` is in ISO 8601, and `task` is the task's id. */
export type NewEvent = EventBody & { readonly at: string; readonly task: string };

export type DroverEvent = NewEvent & { readonly seq: number };
