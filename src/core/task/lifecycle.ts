import { DroverError } from '../../base/errors';
import { head, oneLine } from '../../base/text';
import { checkStanding } from '../review/review';
import { markersOf } from '../workspace/workspace';
import type { EventBody } from './events';
import { freshProgress, runningMs } from './progress';
import { caveatsOf, describedAs, type Attempt, type Status, type Task, type TaskState } from './task';
import type { TimelineNote } from './timeline';

/** Only a landing or a check takes a stopped task straight to `running`; only restoring a removed one takes it out of `done`. */
const successors: Record<TaskState, readonly TaskState[]> = {
  draft: ['queued', 'cancelled'],
  queued: ['draft', 'running', 'review', 'failed', 'cancelled'],
  running: ['waiting', 'review', 'done', 'failed', 'queued', 'cancelled'],
  waiting: ['running', 'queued', 'failed', 'cancelled'],
  review: ['done', 'queued', 'running', 'cancelled'],
  done: ['review'],
  failed: ['queued', 'running', 'cancelled', 'done'],
  cancelled: ['draft', 'queued', 'review', 'done'],
};

export interface Transition {
  readonly task: Task;
  readonly events: readonly EventBody[];
  /** What changes in the row of the task's current attempt. */
  readonly attempt?: Partial<Attempt>;
}

export const isLanding = (status: Status): boolean => status.state === 'running' && status.phase === 'landing';

const isWorking = (status: Status): boolean => status.state === 'running' && status.phase !== 'landing';

/** Everything that follows from giving `task` a new status. */
export function transition(task: Task, to: Status, nowMs: number): Transition {
  const from = task.status;
  if (from.state === to.state) return { task: { ...task, status: to }, events: [] };
  if (!successors[from.state].includes(to.state)) {
    throw new DroverError('wrong_state', `"${task.spec.title}" is ${from.state}, so it cannot become ${to.state}.`);
  }

  const starts = isWorking(to) && !task.progress;
  const progress = starts ? (task.nextProgress ?? freshProgress) : task.progress;
  const next: Task = {
    ...task,
    status: to,
    stateSinceMs: nowMs,
    attempts: task.attempts + (starts ? 1 : 0),
    nextProgress: to.state === 'queued' ? task.nextProgress : undefined,
    beforeFollowUp: to.state === 'queued' ? task.beforeFollowUp : undefined,
    runNow: to.state === 'queued' ? task.runNow : undefined,
    progress: progress && {
      ...progress,
      checkOnly: isWorking(to) ? progress.checkOnly : undefined,
      reviewing: isWorking(to) ? progress.reviewing : undefined,
      clock: { spentMs: runningMs(progress, nowMs), sinceMs: isWorking(to) ? nowMs : undefined },
    },
  };
  return { task: next, events: eventsOf(next, from, starts), attempt: attemptChange(next, from, starts, nowMs) };
}

function eventsOf(task: Task, from: Status, starts: boolean): EventBody[] {
  const { status, spec, attempts, summary, review } = task;
  switch (status.state) {
    case 'draft':
      return [];
    case 'queued':
      return [{ type: 'task.queued', title: spec.title }];
    case 'running':
      return isLanding(status) ? [] : [{ type: starts ? 'task.started' : 'task.resumed', attempt: attempts }];
    case 'waiting':
      return [{ type: 'task.waiting', reason: status.reason }];
    case 'review':
    case 'done':
      if (!isWorking(from)) return [];
      return [
        {
          type: 'task.completed',
          state: status.state,
          summary: summary && head(summary, 2000),
          description: describedAs(task),
          diff: review.diff,
        },
      ];
    case 'failed':
      return [{ type: 'task.failed', reason: status.reason, detail: status.detail }];
    case 'cancelled':
      return [{ type: 'task.cancelled', title: spec.title }];
  }
}

function attemptChange(task: Task, from: Status, starts: boolean, nowMs: number): Partial<Attempt> | undefined {
  const { status } = task;
  if (starts) return { startedAtMs: nowMs };
  if (isWorking(status)) return { endedAtMs: undefined, outcome: undefined };
  const underWay = isWorking(from) || from.state === 'waiting' || (from.state === 'queued' && task.progress);
  if (!underWay) return undefined;
  switch (status.state) {
    case 'review':
    case 'done':
    case 'cancelled':
      return { endedAtMs: nowMs, outcome: status.state };
    case 'failed':
      return { endedAtMs: nowMs, outcome: 'failed', detail: status.detail };
    case 'queued':
      return task.progress ? undefined : { endedAtMs: nowMs, outcome: 'failed', detail: task.lastFailure };
    default:
      return undefined;
  }
}

/** The timeline's entry for a new state. */
export function stateNote(task: Task): TimelineNote {
  const { status, review, workspace } = task;
  switch (status.state) {
    case 'queued':
      return { kind: 'state', text: 'Queued', lane: 'queued' };
    case 'running':
      return { kind: 'state', text: status.phase === 'landing' ? 'Landing' : 'Running', lane: 'working' };
    case 'waiting':
      return { kind: 'state', text: 'Waiting for you', lane: 'waiting' };
    case 'failed':
      return { kind: 'state', text: `Failed: ${status.detail}`, detail: status.detail, lane: 'ended' };
    case 'review': {
      const isFlagged = !!caveatsOf(task) || markersOf(workspace).length > 0 || !!review.opinion?.serious;
      const isReady = !isFlagged && checkStanding(review) !== 'failed';
      return { kind: 'state', text: isReady ? 'Ready for review' : 'In review, but not ready', lane: 'ended' };
    }
    default: {
      const text = { draft: 'Draft', done: 'Done', cancelled: 'Cancelled' }[status.state];
      return { kind: 'state', text, lane: 'ended' };
    }
  }
}

export const UNTIL_IT_ENDS = 'Wait until it has ended, or cancel it.';

/** A call that does not fit the task's state. */
export const refusal = (verb: string, { spec, status, shelf }: Task, advice: string): DroverError => {
  const state = isLanding(status) ? 'landing' : status.state === 'review' ? 'in review' : status.state;
  const standing = shelf === 'removed' ? 'has been removed' : state === 'failed' ? 'has failed' : `is ${state}`;
  return new DroverError('wrong_state', `Cannot ${verb} "${oneLine(spec.title)}": it ${standing}. ${advice}`);
};
