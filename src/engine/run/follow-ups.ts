import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import type { WaitingFollowUp } from '../../core/conversation/view';
import { owedFollowUps, type Task } from '../../core/task/task';
import { merged, type Change } from '../state/change';
import { derivedId } from '../state/ids';

/** An id comes from the text, so it still names the same message once those before it have been sent. */
export const waitingFollowUps = ({ followUps }: Task): WaitingFollowUp[] =>
  followUps.map((text, index) => ({
    id: derivedId([text, followUps.slice(index + 1).filter((later) => later === text).length]),
    text,
  }));

/** Notes how a stopped task stands as a follow-up sends it back to work. */
export function beforeFollowUp({ status, progress, respawn, caveats, agent, followUps }: Task): Change {
  const hasStopped = status.state === 'review' || status.state === 'failed' || status.state === 'cancelled';
  return hasStopped ? { task: { beforeFollowUp: { status, progress, respawn, caveats, agent, followUps } } } : {};
}

/** Takes a follow-up back. A task that was queued only for its sake goes back to how it stood. */
export function withdrawal(task: Task, id: string): Change {
  const index = waitingFollowUps(task).findIndex((each) => each.id === id);
  const text = task.followUps[index];
  if (text === undefined || (index === 0 && isStartingForFollowUp(task))) {
    const message = `That follow-up is no longer waiting: it has been withdrawn, or is with the agent of "${oneLine(task.spec.title)}".`;
    throw new DroverError('follow_up_gone', message);
  }
  const followUps = task.followUps.toSpliced(index, 1);
  const notes = [{ kind: 'answer', text: `Withdrew a follow-up: ${text}`, detail: text } as const];
  if (task.beforeFollowUp) {
    const { status, progress, respawn, caveats, agent, followUps: earlier = [] } = task.beforeFollowUp;
    // Those that it was owed when it stopped came back with the new one, and are no reason to go on.
    const owed = owedFollowUps({ progress, followUps: earlier });
    if (followUps.length <= owed.length && followUps.every((each) => owed.includes(each))) {
      const left = earlier.filter((each) => followUps.includes(each));
      return { status, notes, task: { followUps: left, progress, respawn, caveats, agent } };
    }
  }
  // A long job keeps the waiting follow-ups, cut short, for the prompts of its later cycles.
  const isIt = (kept: string) => kept === text || (kept.endsWith('…') && text.startsWith(kept.slice(0, -1)));
  const respawn = task.respawn && { ...task.respawn, followUps: task.respawn.followUps.filter((kept) => !isIt(kept)) };
  return merged({ notes, task: { followUps } }, respawn ? { task: { respawn } } : {});
}

/** With the follow-up gone, such a run would pass for finished work without a turn. */
const isStartingForFollowUp = ({ status, progress, spec }: Task): boolean =>
  status.state === 'running' &&
  status.phase === 'preparing' &&
  progress !== undefined &&
  !progress.turn &&
  (progress.followUpFirst === true || progress.results.length >= spec.steps.length);
