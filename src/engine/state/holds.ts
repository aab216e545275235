import { HOUR_MS, MINUTE_MS } from '../../base/time';
import type { Trouble } from '../../core/session/reading';
import type { Settings } from '../../core/settings';
import type { Task } from '../../core/task/task';
import type { Change } from './change';
import type { Ledger } from './ledger';

const KEY = 'holds';
/** A limit that names no reset is tried again after this, doubling each time. */
const FIRST_GUESS_MS = 5 * MINUTE_MS;
const LONGEST_GUESS_MS = HOUR_MS;
/** Claude Code wakes about 40 s after a reset, and typing sooner would cancel that. */
const SELF_RESUME_MS = 90_000;

/** An account whose tasks may not start. */
export interface Hold {
  readonly account: string;
  readonly agent: string;
  readonly text: string;
  /** When the limit resets. Work that succeeds after this lifts the hold. */
  readonly resetsAtMs?: number;
  /** When one task may start, as a probe. Absent when only the user can release it. */
  readonly untilMs?: number;
  /** The task whose CLI is waiting out the limit by itself. */
  readonly probe?: string;
  /** It lasts for as long as this question is open. */
  readonly question?: string;
  /** Limits met in a row. */
  readonly strikes: number;
}

/** Usage limits, expired logins and empty credit, by account. */
export class Holds {
  constructor(
    private readonly ledger: Ledger,
    private readonly settings: () => Settings,
  ) {}

  all(): readonly Hold[] {
    const { store } = this.ledger;
    const stored = (store.value(KEY) ?? []) as Hold[];
    return stored.filter(({ question }) => question === undefined || store.question(question)?.state === 'open');
  }

  on(account: string): Hold | undefined {
    return this.all().find((hold) => hold.account === account);
  }

  /** The hold that a task's limit puts on its account. */
  forLimit(task: Task, limit: Extract<Trouble, { kind: 'limit' }>): Hold {
    const nowMs = Date.now();
    const { account, name } = task.agent;
    const before = this.on(account);
    const pending = before && (before.resetsAtMs ?? 0) > nowMs ? before : undefined;
    const strikes = pending?.strikes ?? (before?.strikes ?? 0) + 1;
    const guess = pending?.resetsAtMs ?? nowMs + Math.min(FIRST_GUESS_MS * 2 ** (strikes - 1), LONGEST_GUESS_MS);
    // A reset that is already past means "soon" the first time. After that, believing it would be a tight loop.
    const named = limit.resetsAtMs !== undefined && (limit.resetsAtMs > nowMs || strikes === 1);
    const resetsAtMs = named ? limit.resetsAtMs : guess;
    const hold = { account, agent: name, text: limit.text, resetsAtMs, strikes };
    if (!this.settings().resumeAfterLimit) return hold;
    const probe = pending?.probe ?? (limit.resumesItself && task.fallbacks.length === 0 ? task.id : undefined);
    return { ...hold, probe, untilMs: resetsAtMs + (probe ? SELF_RESUME_MS : 0) };
  }

  placing(hold: Hold): Change['values'] {
    return { [KEY]: [...this.all().filter(({ account }) => account !== hold.account), hold] };
  }

  /** Called when a model has answered on this account. Before the reset that proves nothing: it was asked earlier. */
  async noteSuccess(task: Task): Promise<void> {
    const hold = this.on(task.agent.account);
    if (hold?.resetsAtMs === undefined || hold.resetsAtMs > Date.now()) return;
    this.ledger.note(task.id, { kind: 'decision', text: `Released the tasks of ${hold.agent}: its limit is over` });
    await this.ledger.remember({ [KEY]: this.all().filter(({ account }) => account !== hold.account) });
  }

  /** Lets one task of each limited account probe now. */
  async release(): Promise<void> {
    const due = { resetsAtMs: Date.now(), untilMs: Date.now(), probe: undefined };
    await this.ledger.remember({ [KEY]: this.all().map((hold) => (hold.question ? hold : { ...hold, ...due })) });
  }
}
