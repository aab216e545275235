import { formatDuration } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { Activity } from '../../core/session/reading';
import { isActive, type Task } from '../../core/task/task';
import type { Holds } from '../questions/holds';
import { Alarm, sleep } from '../state/alarm';
import type { State } from '../state/state';
import type { LiveAgent, LiveAgents } from './live-agents';
import type { TaskSessions } from './task-sessions';

const QUIET: readonly Activity[] = ['idle', 'error', 'limit', 'unknown', 'background'];
/** A CLI reports the cost and tokens of a turn up to this long after the turn's end. */
export const LAST_USAGE_MS = 1200;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'notifier' | 'background' | 'settings'> {
  readonly sessions: TaskSessions;
  readonly live: LiveAgents;
  readonly holds: Holds;
}

/** Ends agents that nothing needs, and keeps their number under the cap. Each is resumed by id when next needed. */
export class SpareAgents {
  readonly #viewers = new Map<string, number>();
  readonly #ending = new Map<string, Promise<void>>();
  #starting = 0;
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(parts.clock, () => this.#endIdle(), signal);
  }

  lookForIdle(): void {
    this.#alarm.setAfter(0);
  }

  /** A session that is on somebody's screen is not ended for being idle. */
  markViewed(session: string, signal: AbortSignal): void {
    const count = (change: number) => {
      const viewers = (this.#viewers.get(session) ?? 0) + change;
      if (viewers > 0) this.#viewers.set(session, viewers);
      else this.#viewers.delete(session);
      this.lookForIdle();
    };
    count(1);
    signal.addEventListener('abort', () => count(-1));
  }

  /** Runs `start` once there is room for one more agent, making room if it can. */
  async withRoom(signal: AbortSignal, start: () => Promise<void>): Promise<void> {
    const { notifier, settings } = this.parts;
    while (this.#onThisMachine().length + this.#starting >= settings().maxLiveAgents) {
      const isEnding = this.#onThisMachine().some(({ id }) => this.#ending.has(id));
      const unused = isEnding ? undefined : this.#longestUnused();
      if (unused) await this.#end(unused, `${settings().maxLiveAgents} agents were live, and it had waited longest`);
      else await notifier.next(undefined, signal);
    }
    this.#starting++;
    try {
      await start();
    } finally {
      this.#starting--;
      notifier.changed(undefined);
    }
  }

  /** Ends the agents of finished tasks as the engine closes. Left alone, they would run until their keepers gave up. */
  async endFinished(): Promise<void> {
    const { clock, tasks, sessions } = this.parts;
    const isFinished = (task: Task) => !isActive(task) && !task.placement?.outOfReach;
    const finished = this.#unwatched().filter(({ task }) => isFinished(tasks.get(task)));
    const lastTurnAtMs = Math.max(0, ...finished.map(({ id }) => sessions.find(id)?.activitySinceMs ?? 0));
    await sleep(clock, lastTurnAtMs + LAST_USAGE_MS - clock.now(), this.signal);
    const because = 'its task is finished and Drover is closing';
    await Promise.all(finished.map((agent) => this.#ending.get(agent.id) ?? this.#end(agent, because)));
    await Promise.all(this.#ending.values());
  }

  #endIdle(): void {
    const { clock, tasks, background, settings } = this.parts;
    const waiting: number[] = [];
    for (const agent of this.#unwatched()) {
      const task = tasks.get(agent.task);
      // It would keep a whole pod from being deleted.
      const holdsPod = task.placement?.settings.kubernetes && !isActive(task);
      const idleMs = holdsPod ? LAST_USAGE_MS : settings().idleAgentMinutes * MINUTE_MS;
      const because = holdsPod ? 'its task needs its pod no longer' : `it had been idle for ${formatDuration(idleMs)}`;
      if (agent.activeAtMs + idleMs > clock.now()) waiting.push(agent.activeAtMs + idleMs);
      else background.run(this.#end(agent, because));
    }
    this.#alarm.set(Math.min(...waiting));
  }

  #onThisMachine(): LiveAgent[] {
    return this.parts.live.all().filter(({ task }) => !this.parts.tasks.get(task).placement);
  }

  #unwatched(): LiveAgent[] {
    return this.parts.live.all().filter((agent) => this.#isSpare(agent) && !this.#viewers.has(agent.id));
  }

  #isSpare(agent: LiveAgent): boolean {
    const { tasks, live, holds } = this.parts;
    if (agent.owner === 'user' || this.#ending.has(agent.id)) return false;
    if (!agent.reading || !QUIET.includes(agent.reading.activity)) return false;
    const task = tasks.get(agent.task);
    if (!isActive(task) || live.of(task) !== agent) return true;
    // An agent with background shells or an unknown screen may still be working, however silent it is.
    if (!agent.canResume || ['background', 'unknown'].includes(agent.reading.activity)) return false;
    const turn = task.progress?.turn;
    if (turn?.held && holds.on(task.agent.account)?.probe === task.id) return false;
    return task.status.state !== 'running' || (task.followUps.length === 0 && (!turn || !!turn.end));
  }

  #longestUnused(): LiveAgent | undefined {
    const { tasks } = this.parts;
    const oldestFirst = this.#onThisMachine().sort((one, other) => one.activeAtMs - other.activeAtMs);
    const isWaiting = ({ owner, canResume, task }: LiveAgent) =>
      owner === 'task' && canResume && tasks.get(task).status.state === 'waiting';
    return oldestFirst.find((agent) => this.#isSpare(agent)) ?? oldestFirst.find(isWaiting);
  }

  #end({ id, task }: LiveAgent, because: string): Promise<void> {
    const { ledger, notifier, live } = this.parts;
    ledger.note(task, { kind: 'decision', text: `Ended the agent, because ${because}`, session: id });
    const ending = live.end({ id, task }).finally(() => {
      this.#ending.delete(id);
      notifier.changed(task);
    });
    this.#ending.set(id, ending);
    return ending;
  }
}
