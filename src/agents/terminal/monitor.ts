import { isDeepStrictEqual } from 'node:util';
import { DroverError, messageOf } from '../../base/errors';
import type { Logger } from '../../base/logger';
import type { Reading } from '../../core/session/reading';
import type { JournalEntry, Screen } from '../../core/session/terminal';
import type { FollowRequest } from '../../engine/ports/agents';
import type { Sessions, Terminal, TerminalListener } from '../../engine/ports/sessions';
import type { Cli, Origin, TranscriptReader } from '../cli';
import { usualKeys, type BoundKeys, type Typing } from '../screen/keyboard';
import { Detector } from './detector';
import { fromStored, isAtPrompt, isWorking, toStored, type DetectorMemory } from './memory';

/** How often the transcript is read during a turn, and how long after a turn it may still be written. */
const TRANSCRIPT_EVERY_MS = 1000;
/** The engine needs to know that somebody is typing, not of each key. */
const KEYSTROKE_GRAIN_MS = 1000;
/** A transcript is not quite in the order of its times, and the last engine's last entries may not have been saved. */
const ENTRIES_AGAIN_MS = 30_000;

/** Feeds a live session to its detector, keeps the detector's time, and tells the engine what changed. */
export class Monitor {
  readonly detector: Detector;
  /** The CLI's rules for typing, with this session's own keys. */
  readonly typing: Typing & BoundKeys;
  /** The reading that the engine was last told. */
  reading: Reading;
  #terminal?: Terminal;
  #cursor: number;
  /** How many calls of `withoutUpdates` are under way. */
  #muted = 0;
  /** How many catch-ups after a cut link are under way. Until they are over, nothing is concluded. */
  #behind = 0;
  #timer?: NodeJS.Timeout;
  #transcriptTimer?: NodeJS.Timeout;
  #transcriptRead = Promise.resolve();
  /** The ask, or the end of a turn or of the process, for which the transcript has been read. */
  #endRead?: string;
  /** A transcript is read from its start, and an earlier engine has kept the entries before this time. */
  readonly #entriesFromMs: number;
  readonly #openHooks = new Set<number>();
  readonly #waiters = new Set<() => void>();

  constructor(
    readonly cli: Cli,
    readonly origin: Origin,
    private readonly request: FollowRequest,
    private readonly logger: Logger,
    /** The clock of the machine that the session is on. */
    readonly now: () => number,
    private readonly transcript?: TranscriptReader,
  ) {
    const { memory, cursor = 0 } = this.#readBookmark() ?? {};
    this.detector = new Detector(cli, origin, { memory, launchedWith: request.launchedWith });
    this.typing = { ...usualKeys, ...cli.typing, ...origin.keys };
    this.reading = this.detector.reading;
    this.#cursor = cursor;
    this.#entriesFromMs = Math.max(origin.atMs, (memory?.enteredAtMs ?? 0) - ENTRIES_AGAIN_MS);
    for (const { hook } of this.detector.memory.hookAsks) this.#openHooks.add(hook);
  }

  /** If the memory cannot be read, the detector starts afresh from as much of the journal as the keeper still has. */
  #readBookmark(): { memory: DetectorMemory; cursor: number } | undefined {
    const { bookmark } = this.request;
    try {
      return bookmark && { memory: fromStored(bookmark.memory), cursor: bookmark.cursor };
    } catch (error) {
      this.#warn('use the bookmark', error);
      return undefined;
    }
  }

  /** Aborts when the session is no longer followed. */
  get signal(): AbortSignal {
    return this.request.signal;
  }

  get terminal(): Terminal {
    if (!this.#terminal) throw new Error('The session is not attached yet.');
    return this.#terminal;
  }

  async attach(sessions: Pick<Sessions, 'attach'>): Promise<void> {
    const { session, signal } = this.request;
    const stop = (): void => {
      clearTimeout(this.#timer);
      clearTimeout(this.#transcriptTimer);
    };
    signal.addEventListener('abort', stop, { once: true });
    await this.withoutUpdates(async () => {
      const listener: TerminalListener = {
        entry: (entry) => this.#entry(entry),
        screen: (screen) => this.#screen(screen),
        catchUp: (replay) => void this.#catchUp(replay),
      };
      this.#terminal = await sessions.attach(session, this.#cursor, listener, signal);
      // After a long absence the detector would give up on a pending input, which the transcript may yet confirm.
      if (this.detector.memory.pending) await this.#readTranscript();
      this.update();
      this.#endRead = this.#end();
      await this.#readTranscript();
    });
  }

  async #catchUp(replay: () => void): Promise<void> {
    this.#behind += 1;
    replay();
    if (this.detector.memory.pending) await this.#readTranscript();
    this.#behind -= 1;
    this.update();
  }

  /** Runs `action` while the engine is told nothing, and then tells it how things stand. */
  async withoutUpdates(action: () => Promise<void>): Promise<void> {
    this.#muted += 1;
    try {
      await action();
    } finally {
      this.#muted -= 1;
      this.update();
    }
  }

  /** Brings the detector up to the screen as it is now, past the keeper's throttle. */
  async refresh(): Promise<void> {
    if (!this.detector.memory.exit) this.#screen(await this.terminal.screen());
  }

  /** Waits for the condition, and says whether it came in time. Rejects if the session ends first. */
  async until(condition: () => boolean, signal: AbortSignal, timeoutMs = Infinity): Promise<boolean> {
    const deadline = Date.now() + timeoutMs;
    const signals = [signal, this.request.signal];
    while (!condition()) {
      for (const each of signals) each.throwIfAborted();
      if (this.detector.memory.exit) throw this.exited();
      // The time may have run out only because the news has yet to get here.
      if (Date.now() >= deadline) return this.refresh().then(condition);
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          this.#waiters.delete(wake);
          for (const each of signals) each.removeEventListener('abort', wake);
          resolve();
        };
        const timer = timeoutMs === Infinity ? undefined : setTimeout(wake, deadline - Date.now());
        this.#waiters.add(wake);
        for (const each of signals) each.addEventListener('abort', wake);
      });
    }
    return true;
  }

  exited(): DroverError {
    return new DroverError('session_exited', `${this.cli.title} has exited.`);
  }

  update(): void {
    if (!this.#terminal || this.#behind > 0 || this.request.signal.aborted) return;
    const nowMs = this.now();
    const wakeAtMs = this.detector.settle(nowMs);
    clearTimeout(this.#timer);
    if (wakeAtMs !== undefined) this.#timer = setTimeout(() => this.#wake(), wakeAtMs - nowMs);
    this.#releaseHooks();
    if (this.#muted === 0) this.#publish();
    if (this.detector.memory.pending) this.#readTranscriptSoon();
    for (const wake of [...this.#waiters]) wake();
  }

  /** The detector's wait may have run out only because this process was stalled, so the screen is read first. */
  #wake(): void {
    this.refresh().then(
      () => this.update(),
      (error: unknown) => this.#warn('read the screen', error),
    );
  }

  #screen(screen: Screen): void {
    this.detector.screen(screen);
    this.update();
  }

  #entry(entry: JournalEntry): void {
    this.#cursor = entry.seq;
    if (entry.type === 'hook' && entry.held) this.#openHooks.add(entry.seq);
    if (entry.type === 'hook-closed') this.#openHooks.delete(entry.hook);
    this.detector.entry(entry);
    this.update();
  }

  /** Replies to each waiting hook that is not an open ask, since the CLI stands still until then. */
  #releaseHooks(): void {
    for (const seq of this.#openHooks) {
      if (this.detector.memory.hookAsks.some(({ hook }) => hook === seq)) continue;
      this.#openHooks.delete(seq);
      this.terminal.reply(seq, {}).catch((error: unknown) => this.#warn('release a hook', error));
    }
  }

  /** Names the stop that the CLI has come to, if the transcript may have more to say of it. */
  #end(): string | undefined {
    const { exit, verdict, turns, turn, vouched } = this.detector.memory;
    if (exit) return 'exit';
    if (verdict.ask) return verdict.ask.key;
    const toldAll = vouched && turn?.message !== undefined;
    return turn && isAtPrompt(verdict.activity) && !toldAll ? `turn ${turns}` : undefined;
  }

  #publish(): void {
    const end = this.#end();
    if (this.transcript && end !== undefined && end !== this.#endRead) {
      this.#endRead = end;
      void this.withoutUpdates(() => this.#readTranscript());
      return;
    }
    const { reading, memory } = this.detector;
    // The transcript has just shown that the turn left a question open. Report that next, with no `idle` before it.
    if (memory.onScreen.ask && isAtPrompt(reading.activity) && isWorking(this.reading.activity)) return;
    const notes = this.detector
      .takeNotes()
      .map((note) => ({ ...note, id: `${this.request.session}-${note.id ?? ''}` }));
    const changed = !isDeepStrictEqual(coarse(reading), coarse(this.reading));
    if (isAtPrompt(reading.activity) && !isAtPrompt(this.reading.activity)) void this.#readTranscript();
    if (changed || isWorking(reading.activity)) this.#readTranscriptSoon();
    if (!changed && notes.length === 0) return;
    this.reading = reading;
    this.request.onUpdate({ reading, notes, bookmark: { cursor: this.#cursor, memory: toStored(memory) } });
  }

  #readTranscriptSoon(): void {
    if (!this.transcript || this.#transcriptTimer || this.detector.memory.exit) return;
    this.#transcriptTimer = setTimeout(() => {
      void this.#readTranscript().then(() => {
        this.#transcriptTimer = undefined;
        this.update();
      });
    }, TRANSCRIPT_EVERY_MS);
  }

  /** Reads one at a time, and never rejects: without its transcript a session is still followed by its screen. */
  #readTranscript(): Promise<void> {
    const read = async (): Promise<void> => {
      const { memory } = this.detector;
      const known = () => {
        const { conversation, transcript, turn, pending, clearedAtMs, asksSeen } = memory;
        const turnAtMs = turn?.inputAtMs ?? turn?.atMs;
        return { conversation, transcript, turnAtMs, submittedAtMs: pending?.atMs, clearedAtMs, asksSeen };
      };
      const before = known();
      const signals = (await this.transcript?.({ ...before, title: memory.title, asking: memory.onScreen.ask })) ?? [];
      const entries = signals.flatMap((signal) => (signal.type === 'entry' ? signal.entry : []));
      if (!this.signal.aborted) this.request.onEntries?.(entries.filter(({ atMs }) => atMs >= this.#entriesFromMs));
      // If the session has moved on meanwhile, only usage, tool calls and entries are still true.
      const current = isDeepStrictEqual(before, known());
      const valid = current ? signals : signals.filter(({ type }) => ['usage', 'tool', 'entry'].includes(type));
      this.detector.signals(valid, { atMs: this.now() });
    };
    this.#transcriptRead = this.#transcriptRead
      .then(read)
      .catch((error: unknown) => this.#warn('read the transcript', error));
    return this.#transcriptRead;
  }

  #warn(action: string, error: unknown): void {
    if (!this.request.signal.aborted)
      this.logger.warn(`Could not ${action} of session ${this.request.session}: ${messageOf(error)}`);
  }
}

const coarse = (reading: Reading): Reading => ({
  ...reading,
  userInputAtMs: Math.floor((reading.userInputAtMs ?? 0) / KEYSTROKE_GRAIN_MS),
});
