import { setTimeout } from 'node:timers/promises';
import { formatDuration } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { Activity } from '../../core/session/reading';
import type { Settings } from '../../core/settings';
import { isActive } from '../../core/task/task';
import { Alarm } from '../state/alarm';
import type { Holds } from '../state/holds';
import type { Ledger } from '../state/ledger';
import type { LiveAgent, LiveAgents } from './live-agents';

const AT_REST: readonly Activity[] = ['idle', 'error', 'limit', 'unknown', 'background'];
/** A CLI reports the cost and tokens of a turn up to this long after the turn's end. */
const LAST_USAGE_MS = 1200;

interface Parts {
  readonly ledger: Ledger;
  readonly live: LiveAgents;
  readonly holds: Holds;
  readonly settings: () => Settings;
}

/** Ends agents that nothing needs, and keeps their number under the cap. Each is resumed by id when next needed. */
export class SpareAgents {
  readonly #viewers = new Map<string, number>();
  readonly #ending = new Set<string>();
  #launching = 0;
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(() => this.#endIdle(), signal);
    parts.ledger.changes.add(() => this.#alarm.set(Date.now()), signal);
  }

  /** A session that is on somebody's screen is not ended for being idle. */
  markViewed(session: string, signal: AbortSignal): void {
    const count = (change: number) => {
      const viewers = (this.#viewers.get(session) ?? 0) + change;
      if (viewers > 0) this.#viewers.set(session, viewers);
      else this.#viewers.delete(session);
      this.#alarm.set(Date.now());
    };
    count(1);
    signal.addEventListener('abort', () => count(-1));
  }

  /** Runs `launch` once there is room for one more agent, making room if it can. */
  async withRoom(signal: AbortSignal, launch: () => Promise<void>): Promise<void> {
    const { ledger, live, settings } = this.parts;
    while (live.all().length + this.#launching >= settings().maxLiveAgents) {
      const victim = this.#ending.size === 0 ? this.#longestUnused() : undefined;
      if (victim) await this.#end(victim, `${settings().maxLiveAgents} agents were live, and it had waited longest`);
      else await ledger.nextChange(undefined, signal);
    }
    this.#launching++;
    try {
      await launch();
    } finally {
      this.#launching--;
      ledger.touch(undefined);
    }
  }

  /** With the engine closing, nothing would end these later but their keepers. */
  async endFinished(): Promise<void> {
    const finished = this.#unwatched().filter(({ task }) => !isActive(this.parts.ledger.task(task)));
    const restingSinceMs = finished.map(({ id }) => this.parts.ledger.store.session(id)?.activitySinceMs ?? 0);
    await setTimeout(Math.max(0, Math.max(...restingSinceMs) + LAST_USAGE_MS - Date.now()));
    await Promise.all(finished.map((agent) => this.#end(agent, 'its task is finished and Drover is closing')));
  }

  #endIdle(): void {
    const idleMs = this.parts.settings().idleAgentMinutes * MINUTE_MS;
    const waiting: number[] = [];
    for (const agent of this.#unwatched()) {
      if (agent.activeAtMs + idleMs > Date.now()) waiting.push(agent.activeAtMs + idleMs);
      else this.parts.ledger.background(this.#end(agent, `it had been idle for ${formatDuration(idleMs)}`));
    }
    this.#alarm.set(Math.min(...waiting));
  }

  #unwatched(): LiveAgent[] {
    return this.parts.live.all().filter((agent) => this.#isSpare(agent) && !this.#viewers.has(agent.id));
  }

  #isSpare(agent: LiveAgent): boolean {
    const { ledger, live, holds } = this.parts;
    if (agent.owner === 'user' || this.#ending.has(agent.id)) return false;
    if (!agent.reading || !AT_REST.includes(agent.reading.activity)) return false;
    const task = ledger.task(agent.task);
    if (!isActive(task) || live.of(task) !== agent) return true;
    // Either may still be at work, and silence never kills.
    if (!agent.canResume || ['background', 'unknown'].includes(agent.reading.activity)) return false;
    const turn = task.progress?.turn;
    if (turn?.held && holds.on(task.agent.account)?.probe === task.id) return false;
    return task.status.state !== 'running' || (task.followUps.length === 0 && (!turn || !!turn.end));
  }

  #longestUnused(): LiveAgent | undefined {
    const { ledger, live } = this.parts;
    const oldestFirst = live.all().sort((one, other) => one.activeAtMs - other.activeAtMs);
    const isWaiting = ({ owner, canResume, task }: LiveAgent) =>
      owner === 'task' && canResume && ledger.task(task).status.state === 'waiting';
    return oldestFirst.find((agent) => this.#isSpare(agent)) ?? oldestFirst.find(isWaiting);
  }

  async #end({ id, task }: LiveAgent, because: string): Promise<void> {
    this.#ending.add(id);
    this.parts.ledger.note(task, { kind: 'decision', text: `Ended the agent, because ${because}`, session: id });
    try {
      await this.parts.live.end(id);
    } finally {
      this.#ending.delete(id);
      this.parts.ledger.touch(task);
    }
  }
}
