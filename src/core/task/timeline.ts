import type { Activity } from '../session/reading';

export interface TimelineNote {
  readonly kind:
    | 'state'
    | 'prompt'
    | 'message'
    | 'tool'
    | 'question'
    | 'answer'
    | 'plan'
    | 'step'
    | 'check'
    | 'cycle'
    | 'decision'
    | 'warning'
    | 'activity';
  /** One line. A decision gives its reason here. */
  readonly text: string;
  /** The full prompt, message, plan or output. */
  readonly detail?: string;
  readonly session?: string;
  /** On `activity` and `state` entries: what the task was doing from then on. */
  readonly lane?: Activity | 'queued' | 'waiting' | 'ended';
  /** Entries with the same id are one entry, written again after a hand-over. */
  readonly id?: string;
}

export interface TimelineEntry extends TimelineNote {
  readonly atMs: number;
  readonly attempt: number;
}
