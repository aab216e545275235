import { count, formatDuration, formatUsd, oneLine } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { pullRequestWords } from '../../core/forge/wording';
import { candidateName } from '../../core/opinions/wording';
import { deadlineText } from '../../core/question/deadline-text';
import { outOfReachWords, briefFlagsOf } from '../../core/report/report';
import { sizeText, type Conflict, type DiffSize } from '../../core/review/review';
import type { Activity } from '../../core/session/reading';
import type { SessionView } from '../../core/session/session';
import type { Usage } from '../../core/task/usage';
import { pendingConflicts, type TaskView } from '../../core/task/view';

const activityWords: Record<Activity, string> = {
  starting: 'starting',
  working: 'working',
  background: 'background work',
  retrying: 'retrying',
  idle: 'idle',
  permission: 'needs a permission',
  plan: 'has a plan',
  question: 'has a question',
  dialog: 'at a dialog',
  limit: 'at a usage limit',
  error: 'error',
  exited: 'exited',
  unknown: 'activity unknown',
};

const sessionWords: Record<Exclude<SessionView['kind'], 'agent'>, string> = {
  run: 'running',
  setup: 'setting up',
  check: 'checking',
  teardown: 'tearing down',
  script: 'running',
  shell: 'open',
};

const waitingWords: Record<string, string> = {
  question: 'has a question',
  interrupted: 'interrupted',
  paused: 'respawn paused',
  idle: 'waiting for you',
};

const checkWords = { passed: 'check passed', failed: 'check failed', stale: 'changed since its check' };

export const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(' · ');

/** Past a minute the seconds are dropped, so that a row keeps still. */
const roughly = (durationMs: number): string =>
  formatDuration(durationMs < MINUTE_MS ? durationMs : durationMs - (durationMs % MINUTE_MS));

const asPhrase = (sentence: string): string =>
  oneLine(sentence)
    .replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase())
    .replace(/\.$/, '');

export const sizeWords = (size: DiffSize): string => (size.files === 0 ? 'no changes' : sizeText(size));

/** `~` marks a figure that is not what the CLI billed. */
export const costWords = ({ costUsd, costBasis = 'reported' }: Usage): string | undefined =>
  costUsd ? `${costBasis === 'reported' || costUsd < 0.005 ? '' : '~'}${formatUsd(costUsd)}` : undefined;

export const conflictWords = ({ task, title }: Conflict): string =>
  `Conflicts with ${task === undefined ? title : `"${title}"`}`;

export function sessionWordsAt(session: SessionView, nowMs: number): string {
  const { exit, kind, activity, doing } = session;
  if (exit) return exit.cause === 'exited' && exit.code !== undefined ? `exit ${exit.code}` : 'ended';
  if (kind !== 'agent') return `${sessionWords[kind]} ${roughly(nowMs - session.startedAtMs)}`;
  const words = `${activityWords[activity]} ${roughly(nowMs - session.activitySinceMs)}`;
  return joined(activity === 'working' && doing && oneLine(doing, 60), words);
}

/** What a task is doing, and for how long. */
export function statusAt(task: TaskView, nowMs: number): string {
  const elapsed = roughly(nowMs - task.stateSinceMs);
  switch (task.state) {
    case 'draft':
    case 'cancelled':
      return task.state;
    case 'queued': {
      const wait =
        task.startsAtMs !== undefined && task.startsAtMs > nowMs && `${roughly(task.startsAtMs - nowMs)} to go`;
      return joined(asPhrase(task.detail ?? 'queued'), wait);
    }
    case 'running':
      if (task.session && task.phase !== 'landing') return sessionWordsAt(task.session, nowMs);
      return joined(
        `${task.phase === 'step' ? 'running' : (task.phase ?? 'running')} ${elapsed}`,
        task.landing && asPhrase(task.landing),
      );
    case 'waiting': {
      if (task.permission) return joined(`asks to run ${oneLine(task.permission, 60)}`, elapsed);
      const asking = task.session?.activity;
      const isAgentAsking =
        task.reason === 'question' && (asking === 'permission' || asking === 'plan' || asking === 'dialog');
      return joined(isAgentAsking ? activityWords[asking] : (waitingWords[task.reason ?? ''] ?? 'waiting'), elapsed);
    }
    case 'review':
      return joined(
        ...briefFlagsOf(task),
        task.diff ? sizeWords(task.diff) : 'no changes',
        task.check && checkWords[task.check],
      );
    case 'done':
      return task.landedUnchecked ? 'landed without its check' : task.landed ? 'landed' : 'done';
    case 'failed':
      return `failed: ${oneLine(task.detail ?? task.reason ?? 'error')}`;
  }
}

/** All that follows a task's title in its row. The sidebar cuts it short, so the most telling comes first. */
export function describeAt(task: TaskView, nowMs: number): string {
  const isLive = task.state === 'running' || task.state === 'waiting';
  const conflicting = [...new Set(task.conflicts.flatMap(({ files }) => files))];
  const conflicts = conflicting.length > 0 && `conflicts in ${oneLine(conflicting.join(', '), 60)}`;
  // A flag, such as conflict markers, matters more still.
  const leadsWithConflicts = task.state === 'review' && briefFlagsOf(task).length === 0;
  return joined(
    task.shelf === 'removed' && 'removed',
    task.candidate?.choice === 'picked' && 'picked',
    task.candidate?.choice === 'dropped' && candidateName(task),
    outOfReachWords(task),
    leadsWithConflicts && conflicts,
    ...(task.state === 'review' ? pullRequestWords(task) : []),
    statusAt(task, nowMs),
    ...(task.state === 'review' ? [] : pullRequestWords(task)),
    task.scripts && `runs ${oneLine(task.scripts.join(', '), 40)}`,
    task.deadline && deadlineText(task.deadline, nowMs),
    task.mayWait && 'may wait for you',
    task.noDeadline && 'its deadline does not apply',
    !leadsWithConflicts && conflicts,
    task.conflictsPending && pendingConflicts(task),
    ...(task.state === 'failed' ? briefFlagsOf(task) : []),
    task.subtasks && count(task.subtasks.length, 'subtask'),
    task.stale && 'stale',
    task.assumed !== undefined && count(task.assumed, 'assumption'),
    task.executor && !task.outOfReach && `on ${oneLine(task.executor, 40)}`,
    task.sandboxed && 'sandbox',
    isLive && task.steps > 1 && task.step !== undefined && `step ${task.step + 1} of ${task.steps}`,
    isLive && task.respawn && task.respawn.phase !== 'ended' && `cycle ${task.respawn.cycle}, ${task.respawn.phase}`,
    (task.state === 'queued' || task.state === 'draft') && task.priority !== 'normal' && task.priority,
    task.attempts > 1 && `attempt ${task.attempts}`,
    costWords(task.usage),
  );
}
