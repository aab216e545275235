import { awaitsChoice, candidatesOf } from '../opinions/family';
import { isActive, type Task } from '../task/task';
import type { Queue, QueueWait } from './queue';

/** Why each queued task that follows unfinished work has to wait. */
export function waitsForPredecessors({ tasks, lookUp }: Queue): Map<string, QueueWait> {
  const unfinished = new Map(tasks.map((task) => [task.id, task]));
  const waits = new Map<string, QueueWait>();
  const followers = new Map<string, string[]>();
  const blocked: Task[] = [];

  for (const task of tasks) {
    if (task.status.state !== 'queued') continue;
    const own = task.after.flatMap((id) => {
      const wait = waitFor(id, unfinished.get(id) ?? lookUp(id), lookUp);
      if (wait && !followers.get(id)?.push(task.id)) followers.set(id, [task.id]);
      return wait ?? [];
    });
    const wait = own.find((each) => each.blocked) ?? own[0];
    if (wait) waits.set(task.id, wait);
    if (wait?.blocked) blocked.push(task);
  }

  // The list grows as it is walked, which carries a block down a chain of any length.
  for (const { id, spec } of blocked) {
    for (const followerId of followers.get(id) ?? []) {
      const follower = unfinished.get(followerId);
      if (!follower || waits.get(followerId)?.blocked) continue;
      waits.set(followerId, { reason: 'task', blocked: true, detail: `Follows "${spec.title}", which cannot start.` });
      blocked.push(follower);
    }
  }
  return waits;
}

function waitFor(id: string, earlier: Task | undefined, lookUp: Queue['lookUp']): QueueWait | undefined {
  const title = earlier ? `"${earlier.spec.title}"` : `task ${id}`;
  const stop = (why: string): QueueWait => ({
    reason: 'task',
    blocked: true,
    detail: `Follows ${title}, which ${why}`,
  });
  if (!earlier) return stop('no longer exists.');
  if (awaitsChoice(earlier)) {
    const candidates = candidatesOf(earlier, lookUp);
    if (candidates.some(isActive)) return { reason: 'task', detail: `Waits for the candidates of ${title}.` };
    const canPick = candidates.some(({ status }) => status.state === 'review' || status.state === 'done');
    return stop(
      canPick ? 'has candidates. Pick one to go on.' : 'has no candidate in review. Retry or queue one to go on.',
    );
  }
  const { state } = earlier.status;
  if (state === 'done') return undefined;
  if (earlier.shelf === 'removed') return stop('was removed. Restore it to go on.');
  if (state === 'review') return undefined;
  if (state === 'failed') return stop('failed. Retry it to go on.');
  if (state === 'cancelled') return stop('was cancelled. Retry it to go on.');
  if (state === 'draft') return stop('is a draft. Queue it to go on.');
  return { reason: 'task', detail: `Waits for ${title}.` };
}
