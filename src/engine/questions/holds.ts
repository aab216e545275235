import { HOUR_MS, MINUTE_MS } from '../../base/time';
import type { Hold } from '../../core/scheduling/queue';
import type { Trouble } from '../../core/session/reading';
import type { Task } from '../../core/task/task';
import type { Change } from '../state/change';
import type { State } from '../state/state';
import { stored } from '../state/values';
import type { Questions } from './questions';

/** A limit that names no reset is tried again after this, doubling each time. */
const FIRST_GUESS_MS = 5 * MINUTE_MS;
const LONGEST_GUESS_MS = HOUR_MS;
/** Claude Code wakes about 40 s after a reset, and typing sooner would cancel that. */
const SELF_RESUME_MS = 90_000;
/** The least wait after a named reset has proved too early, as it does when clocks differ. */
const OVERDUE_RETRY_MS = 30_000;

interface Parts extends Pick<State, 'clock' | 'values' | 'ledger' | 'settings'> {
  readonly questions: Questions;
}

/** The accounts whose tasks may not start, because of a usage limit, an expired login or empty credit. */
export class Holds {
  constructor(private readonly parts: Parts) {}

  all(): readonly Hold[] {
    const { values, questions } = this.parts;
    const holds = values.get(stored.holds) ?? [];
    return holds.filter(({ question }) => question === undefined || questions.find(question)?.state === 'open');
  }

  on(account: string): Hold | undefined {
    return this.all().find((hold) => hold.account === account);
  }

  /** The hold that a task's limit puts on its account. */
  forLimit(task: Task, limit: Extract<Trouble, { kind: 'limit' }>): Hold {
    const nowMs = this.parts.clock.now();
    const { account, name } = task.agent;
    const before = this.on(account);
    const pending = before && (before.resetsAtMs ?? 0) > nowMs ? before : undefined;
    const strikes = pending?.strikes ?? (before?.strikes ?? 0) + 1;
    const guess = pending?.resetsAtMs ?? nowMs + Math.min(FIRST_GUESS_MS * 2 ** (strikes - 1), LONGEST_GUESS_MS);
    const roundingMs = limit.rounded ? MINUTE_MS : 0;
    const overdueMs = nowMs - (limit.resetsAtMs ?? -Infinity) - roundingMs;
    // A reset that is already past means "now" the first time. After that, the wait grows with how overdue it is.
    const named = overdueMs < 0 || strikes === 1 ? limit.resetsAtMs : undefined;
    const resetsAtMs = named ?? Math.min(nowMs + Math.max(OVERDUE_RETRY_MS, overdueMs), guess);
    const hold = { account, agent: name, text: limit.text, resetsAtMs, strikes };
    if (!this.parts.settings().resumeAfterLimit) return hold;
    const probe = pending?.probe ?? (limit.resumesItself && task.fallbacks.length === 0 ? task.id : undefined);
    const marginMs = (named === undefined ? 0 : roundingMs) + (probe ? SELF_RESUME_MS : 0);
    return { ...hold, probe, untilMs: resetsAtMs + marginMs };
  }

  /** The change that puts a hold in force. */
  placing(hold: Hold): Change {
    return { values: stored.holds.set([...this.#others(hold), hold]) };
  }

  /** Called when a model has answered on this account. Before the reset that proves nothing: it was asked earlier. */
  async noteSuccess(task: Task): Promise<void> {
    const hold = this.on(task.agent.account);
    if (hold?.resetsAtMs === undefined || hold.resetsAtMs > this.parts.clock.now()) return;
    this.parts.ledger.note(task.id, {
      kind: 'decision',
      text: `Released the tasks of ${hold.agent}: its limit is over`,
    });
    await this.parts.ledger.setValues(stored.holds.set(this.#others(hold)));
  }

  /** Lets one task of each limited account probe now. */
  async release(): Promise<void> {
    const nowMs = this.parts.clock.now();
    const due = { resetsAtMs: nowMs, untilMs: nowMs, probe: undefined };
    await this.parts.ledger.setValues(
      stored.holds.set(this.all().map((hold) => (hold.question ? hold : { ...hold, ...due }))),
    );
  }

  #others({ account }: Hold): Hold[] {
    return this.all().filter((hold) => hold.account !== account);
  }
}
