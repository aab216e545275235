import type { SomeHandlers } from '../../api/api';
import { Scope, scoped, unlessAborted } from '../../base/scope';
import { MINUTE_MS } from '../../base/time';
import { Account } from '../../core/conversation/account';
import type { ConversationEntry, ConversationNews } from '../../core/conversation/view';
import { isActive } from '../../core/task/task';
import type { Questions } from '../questions/questions';
import { waitingFollowUps } from '../run/follow-ups';
import type { TaskSessions } from '../sessions/task-sessions';
import { Alarm } from '../state/alarm';
import { randomId } from '../state/ids';
import type { State } from '../state/state';

/** A conversation stays in memory this long after its last reader, who mostly comes straight back for more. */
const KEPT_MS = MINUTE_MS;
/** The first answer fills a screen at once, and no answer holds up the others on its connection. */
const PAGE = { first: 300, entries: 5000, chars: 4 << 20 };

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'notifier' | 'taskFiles' | 'environments'> {
  readonly questions: Questions;
  readonly sessions: TaskSessions;
}

/** The call that reads a conversation. Nothing is read or kept up to date for a task that nobody is looking at. */
export function conversationHandlers(parts: Parts, engine: AbortSignal) {
  const feeds = new Map<string, Feed>();
  return {
    async conversation({ task, after, wait }, signal) {
      const { id } = parts.tasks.get(task);
      const feed = feeds.get(id) ?? new Feed(parts, id, engine, () => feeds.delete(id));
      feeds.set(id, feed);
      return parts.ledger.afterSaving(await feed.read(after, wait, signal));
    },
  } satisfies SomeHandlers;
}

/** One task's conversation, with a number for each change to it. A cursor is good only for the feed that gave it. */
class Feed {
  readonly #name = randomId();
  readonly #scope: Scope;
  readonly #expiry: Alarm;
  readonly #loaded: Promise<{ account: Account; mask: (text: string) => string }>;
  /** In the order of their latest changes. One that has been removed has no `entry`. */
  readonly #rows = new Map<string, { serial: number; entry?: ConversationEntry }>();
  readonly #waiters = new Set<() => void>();
  #standing: Pick<ConversationNews, 'waiting' | 'active'> = { waiting: [], active: false };
  #serial = 0;
  #isStale = true;
  #readers = 0;

  constructor(
    private readonly parts: Parts,
    private readonly task: string,
    engine: AbortSignal,
    onEnd: () => void,
  ) {
    this.#scope = new Scope(engine);
    const { signal } = this.#scope;
    signal.addEventListener('abort', onEnd);
    this.#expiry = new Alarm(parts.clock, () => this.#scope.end(), signal);
    parts.notifier.listen((changed) => changed === task && this.#wake(), signal);
    this.#loaded = this.#load();
  }

  async read(after: string | undefined, wait: boolean, caller: AbortSignal): Promise<ConversationNews> {
    this.#readers += 1;
    this.#expiry.set(undefined);
    try {
      const { account, mask } = await this.#loaded;
      const [name, serial] = after?.split(':') ?? [];
      const from = name === this.#name ? Number(serial) : undefined;
      for (;;) {
        if (this.#isStale) this.#update(account, mask);
        if (!wait || from !== this.#serial) return this.#page(from);
        await this.#nextChange(caller);
      }
    } catch (error) {
      if (!caller.aborted) this.#scope.end(error);
      throw error;
    } finally {
      if (--this.#readers === 0) this.#expiry.setAfter(KEPT_MS);
    }
  }

  /** The files are asked for and the ledger is listened to in one step, so that nothing falls between them. */
  async #load() {
    const { ledger, taskFiles, environments } = this.parts;
    const mask = await environments.conversationMask(this.task);
    const account = new Account(mask);
    let early: (() => void)[] | undefined = [];
    ledger.appended.add(({ task, notes = [], said = [] }) => {
      if (task !== this.task) return;
      const take = () => (account.note(notes), account.hear(said));
      if (!early?.push(take)) take();
      this.#wake();
    }, this.#scope.signal);
    const [notes, said] = await Promise.all([
      taskFiles.readTimeline(this.task, Infinity),
      taskFiles.readConversation(this.task),
    ]);
    account.note(notes);
    account.hear(said);
    for (const take of early) take();
    early = undefined;
    return { account, mask };
  }

  #wake(): void {
    this.#isStale = true;
    for (const wake of [...this.#waiters]) wake();
  }

  #nextChange(caller: AbortSignal): Promise<void> {
    return scoped(caller, ({ signal }) => {
      const next = new Promise<void>((resolve) => {
        this.#waiters.add(resolve);
        signal.addEventListener('abort', () => this.#waiters.delete(resolve));
      });
      return unlessAborted(next, new Scope(signal, this.#scope.signal).signal);
    });
  }

  #update(account: Account, mask: (text: string) => string): void {
    const { tasks, questions, sessions } = this.parts;
    const task = tasks.get(this.task);
    this.#isStale = false;
    const entries = account.entries(questions.of(task.id), new Map(sessions.of(task.id).map((row) => [row.id, row])));
    const change = (id: string, entry?: ConversationEntry) => {
      this.#rows.delete(id);
      this.#rows.set(id, { serial: ++this.#serial, entry });
    };
    const ids = new Set(entries.map(({ id }) => id));
    for (const [id, { entry }] of [...this.#rows]) if (entry && !ids.has(id)) change(id);
    for (const entry of entries.reverse()) if (!isSame(entry, this.#rows.get(entry.id)?.entry)) change(entry.id, entry);

    const waiting = waitingFollowUps(task).map(({ id, text }) => ({ id, text: mask(text) }));
    const standing = { waiting, active: isActive(task) };
    if (!isSame(standing, this.#standing)) this.#serial += 1;
    this.#standing = standing;
  }

  #page(from: number | undefined): ConversationNews {
    const reset = from === undefined;
    const entries: ConversationEntry[] = [];
    const removed: string[] = [];
    let [upTo, chars] = [this.#serial, 0];
    for (const [id, { serial, entry }] of this.#rows) {
      if (!reset && serial <= from) continue;
      if (entries.length >= (reset ? PAGE.first : PAGE.entries) || chars >= PAGE.chars) {
        upTo = serial - 1;
        break;
      }
      if (entry) entries.push(entry);
      else removed.push(id);
      chars += entry ? sizeOf(entry) : 0;
    }
    return { cursor: `${this.#name}:${upTo}`, reset, more: upTo < this.#serial, entries, removed, ...this.#standing };
  }
}

const isSame = (one: object, other: object | undefined): boolean =>
  one === other || (other !== undefined && JSON.stringify(one) === JSON.stringify(other));

const sizeOf = ({ text, detail = '', output = '', edits = [] }: ConversationEntry): number =>
  edits.reduce((sum, { diff }) => sum + diff.length, text.length + detail.length + output.length);
