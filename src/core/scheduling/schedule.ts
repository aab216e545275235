import { formatUsd } from '../../base/text';
import { accountOn } from '../task/placement';
import { isInteractive, type Task } from '../task/task';
import { Occupancy, usesAgent } from './occupancy';
import { waitsForPredecessors } from './predecessors';
import type { Queue, QueueWait } from './queue';
import { byStartOrder, queuePlaceOf } from './start-order';

export interface Plan {
  /** In order. Together with what runs already, they break no cap. */
  readonly start: readonly string[];
  /** For those of them that run on an executor: what to store with the start. */
  readonly placed: ReadonlyMap<string, Placed>;
  /** Every other queued task. */
  readonly waits: ReadonlyMap<string, QueueWait>;
  /** When time alone next changes the plan. */
  readonly wakeAtMs?: number;
}

/** Decides which queued tasks start now, and why each of the others does not. */
export function schedule(queue: Queue): Plan {
  const { tasks, nowMs } = queue;
  const waits = waitsForPredecessors(queue);
  const occupancy = new Occupancy();
  for (const task of tasks) {
    if (task.status.state === 'running') occupancy.admit(task);
    if (task.status.state === 'waiting') occupancy.claim(task);
  }
  const free = tasks.filter(({ id, status }) => status.state === 'queued' && !waits.has(id));
  // A task between turns or attempts keeps its folder, and its schedule's next run still waits for it.
  for (const task of free.filter(isUnderWay)) if (!occupancy.rivalOf(task)) occupancy.claim(task);

  const start: string[] = [];
  const placed = new Map<string, Placed>();
  let wakeAtMs: number | undefined;
  for (const task of inStartOrder(free, nowMs)) {
    const options = task.spec.executor ? placings(task, queue.settings.executors) : [task];
    const reasons = options.map((option) => whyNot(option, queue, occupancy));
    const chosen = options[reasons.indexOf(undefined)];
    if (chosen) {
      occupancy.admit(chosen);
      start.push(task.id);
      const { placement, agent, fallbacks } = chosen;
      if (placement) placed.set(task.id, { placement, agent, fallbacks });
      continue;
    }
    waits.set(task.id, reasons.find((wait) => wait?.reason === 'slot') ?? reasons[0] ?? waitForSettings(task));
    for (const wait of reasons)
      if (wait?.startsAtMs !== undefined) wakeAtMs = Math.min(wakeAtMs ?? Infinity, wait.startsAtMs);
  }
  return { start, placed, waits, wakeAtMs };
}

type Placed = Pick<Task, 'placement' | 'agent' | 'fallbacks'>;

/** The task as it would be on each executor that it may go to. It keeps the one that has taken it. */
function placings(task: Task, executors: Queue['settings']['executors']): Task[] {
  const { spec, placement: last, agent, fallbacks } = task;
  const others = last && last.refusal === undefined ? [] : (spec.executor ?? []);
  // One that has refused it comes last, so that each gets its turn.
  const after = others.indexOf(last?.executor ?? '') + 1;
  const names = others.length > 0 ? [...others.slice(after), ...others.slice(0, after)] : [last?.executor ?? ''];
  return names.flatMap((executor) => {
    const current = Object.hasOwn(executors, executor) ? executors[executor] : undefined;
    const settings = current ?? (executor === last?.executor ? last.settings : undefined);
    if (!settings) return [];
    const there = (each: Task['agent']) => ({ ...each, account: accountOn(each.account, executor) });
    const placement = { ...last, executor, settings };
    return [{ ...task, placement, agent: there(agent), fallbacks: fallbacks.map(there) }];
  });
}

const waitForSettings = ({ spec }: Task): QueueWait => ({
  reason: 'slot',
  detail: `Waits for ${spec.executor?.join(' or ') ?? ''}, which is no longer in drover.executors.`,
  blocked: true,
});

const isUnderWay = ({ progress, status }: Task): boolean =>
  progress !== undefined || (status.state === 'queued' && status.notBefore?.reason === 'backoff');

/** Its turn was stopped by a hold on its account, so it waits for that account even if it has no prompt step. */
const wasHeld = ({ progress }: Task): boolean => progress?.turn?.held === true;

/** When several reasons apply, the user is told the one that is likely to last longest. */
function whyNot(task: Task, queue: Queue, occupancy: Occupancy): QueueWait | undefined {
  if (queue.diskFull) return { reason: 'disk', detail: 'The disk is full. Free some space to go on.' };
  if (isInteractive(task))
    return (wasHeld(task) ? waitForAccount(task, queue, occupancy) : undefined) ?? waitForRival(task, occupancy);
  const lasting = () => waitForBudget(queue) ?? waitForAccount(task, queue, occupancy) ?? waitForRival(task, occupancy);
  if (task.runNow) return lasting();
  return waitForTime(task, queue) ?? waitForPause(queue) ?? lasting() ?? waitForCap(task, queue, occupancy);
}

function waitForTime({ status, attempts, placement }: Task, { nowMs }: Queue): QueueWait | undefined {
  if (status.state !== 'queued' || !status.notBefore || status.notBefore.atMs <= nowMs) return undefined;
  const { atMs, reason } = status.notBefore;
  if (reason === 'backoff' && placement?.refusal)
    return { reason: 'slot', detail: placement.refusal, startsAtMs: atMs };
  const detail = reason === 'time' ? 'Waits for its scheduled time.' : `Backs off after attempt ${attempts}.`;
  return { reason, detail, startsAtMs: atMs };
}

const waitForPause = ({ paused }: Queue): QueueWait | undefined =>
  paused ? { reason: 'pause', detail: 'The queue is paused.' } : undefined;

function waitForBudget({ settings: { dailyBudget }, spentTodayUsd, dayEndsAtMs }: Queue): QueueWait | undefined {
  if (dailyBudget === 0 || spentTodayUsd < dailyBudget) return undefined;
  const detail = `Today's budget of ${formatUsd(dailyBudget)} is spent. Raise drover.dailyBudget to go on now.`;
  return { reason: 'budget', detail, startsAtMs: dayEndsAtMs };
}

function waitForAccount(task: Task, { holds, nowMs }: Queue, occupancy: Occupancy): QueueWait | undefined {
  const hold = holds.find(({ account }) => account === task.agent.account);
  if (!hold || !(usesAgent(task) || wasHeld(task))) return undefined;
  const mayProbe = (hold.untilMs ?? Infinity) <= nowMs;
  if (!mayProbe) return { reason: 'limit', detail: hold.text, startsAtMs: hold.untilMs };
  if (occupancy.slots(`account ${hold.account}`) === 0) return undefined;
  return { reason: 'limit', detail: 'Another task is finding out whether the account works again.' };
}

function waitForRival(task: Task, occupancy: Occupancy): QueueWait | undefined {
  const found = occupancy.rivalOf(task);
  if (!found) return undefined;
  const detail =
    found.over === 'series'
      ? 'Waits for its last run to end.'
      : `Waits for "${found.rival.spec.title}", which works in the same folder.`;
  return { reason: 'task', detail };
}

function waitForCap(task: Task, { settings }: Queue, occupancy: Occupancy): QueueWait | undefined {
  const { key, concurrency } = task.batch;
  const { placement } = task;
  const cap = concurrency ?? (placement ? Infinity : settings.concurrency);
  if (occupancy.slots(concurrency === undefined ? 'local' : `batch ${key}`) >= cap)
    return { reason: 'slot', detail: `Waits for a slot: the cap is ${cap} at a time.` };
  if (placement && occupancy.slots(`executor ${placement.executor}`) >= placement.settings.concurrency) {
    const detail = `Waits for a slot: the cap on ${placement.executor} is ${placement.settings.concurrency} at a time.`;
    return { reason: 'slot', detail };
  }
  const { name } = task.agent;
  const agentCap = settings.agentConcurrency[name] ?? Infinity;
  if (usesAgent(task) && occupancy.slots(`agent ${name}`) >= agentCap)
    return { reason: 'slot', detail: `Waits for a slot: the cap for ${name} is ${agentCap} at a time.` };
  return undefined;
}

/** Ties keep their order. */
function inStartOrder(tasks: readonly Task[], nowMs: number): Task[] {
  return tasks
    .map((task) => ({ task, place: queuePlaceOf(task) }))
    .sort((a, b) => byStartOrder(a.place, b.place, nowMs))
    .map(({ task }) => task);
}
