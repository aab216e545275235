import { isDeepStrictEqual } from 'node:util';
import { DroverError, messageOf } from '../../base/errors';
import type { Logger } from '../../base/logger';
import type { Reading } from '../../core/session/reading';
import type { JournalEntry } from '../../core/session/terminal';
import type { FollowRequest } from '../../engine/ports/agents';
import type { Sessions, Terminal } from '../../engine/ports/sessions';
import type { Cli, Origin } from '../cli';
import { Detector } from './detector';
import { isReadyForInput, isBusy, type Memory } from './memory';

/** How often a CLI's own files are read during a turn, and how long after it they may still be written. */
const RECORDS_EVERY_MS = 1000;
/** The engine needs to know that somebody is typing, not of each key. */
const KEYSTROKE_GRAIN_MS = 1000;

/** Feeds a live session to its detector, keeps the detector's time, and tells the engine what changed. */
export class Follower {
  readonly detector: Detector;
  /** The reading that the engine was last told. */
  reading: Reading;
  #terminal?: Terminal;
  #cursor: number;
  #holds = 0;
  #timer?: NodeJS.Timeout;
  #recordsTimer?: NodeJS.Timeout;
  #recordsRead = Promise.resolve();
  /** The ask, or the end of a turn or of the process, for which the records have been read. */
  #endRead?: string;
  readonly #records?: ReturnType<NonNullable<Cli['records']>>;
  readonly #openHooks = new Set<number>();
  readonly #waiters = new Set<() => void>();

  constructor(
    readonly cli: Cli,
    readonly origin: Origin,
    private readonly request: FollowRequest,
    private readonly logger: Logger,
  ) {
    const memory = structuredClone(request.bookmark?.memory) as Memory | undefined;
    this.detector = new Detector(cli, origin, { memory, launchedWith: request.launchedWith });
    this.reading = this.detector.reading;
    this.#cursor = request.bookmark?.cursor ?? 0;
    this.#records = cli.records?.(origin);
    for (const { hook } of this.detector.memory.held) this.#openHooks.add(hook);
  }

  get terminal(): Terminal {
    if (!this.#terminal) throw new Error('The session is not attached yet.');
    return this.#terminal;
  }

  async attach(sessions: Sessions): Promise<void> {
    const { session, signal } = this.request;
    const stop = (): void => {
      clearTimeout(this.#timer);
      clearTimeout(this.#recordsTimer);
    };
    signal.addEventListener('abort', stop, { once: true });
    await this.unobserved(async () => {
      this.#terminal = await sessions.attach(
        session,
        this.#cursor,
        {
          entry: (entry) => this.#entry(entry),
          screen: (screen) => {
            this.detector.screen(screen);
            this.update();
          },
        },
        signal,
      );
      // They may confirm an input that the detector would otherwise give up on, having been away for so long.
      if (this.detector.memory.pending) await this.#readRecords();
      this.update();
      this.#endRead = this.#end();
      await this.#readRecords();
    });
  }

  /** Runs `action` while the engine is told nothing, and then tells it how things stand. */
  async unobserved(action: () => Promise<void>): Promise<void> {
    this.#holds += 1;
    try {
      await action();
    } finally {
      this.#holds -= 1;
      this.update();
    }
  }

  /** Brings the detector up to the screen as it is now, past the keeper's throttle. */
  async refresh(): Promise<void> {
    if (this.detector.memory.exit) return;
    this.detector.screen(await this.terminal.screen());
    this.update();
  }

  /** Waits until `holds`, and says whether it does. Rejects if the session ends first. */
  async until(holds: () => boolean, signal: AbortSignal, timeoutMs = Infinity): Promise<boolean> {
    const deadline = Date.now() + timeoutMs;
    const signals = [signal, this.request.signal];
    while (!holds()) {
      for (const each of signals) each.throwIfAborted();
      if (this.detector.memory.exit) throw this.exited();
      if (Date.now() >= deadline) return false;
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
    if (!this.#terminal || this.request.signal.aborted) return;
    const nowMs = Date.now();
    const wakeAtMs = this.detector.settle(nowMs);
    clearTimeout(this.#timer);
    if (wakeAtMs !== undefined) this.#timer = setTimeout(() => this.#wake(), wakeAtMs - nowMs);
    this.#releaseHooks();
    if (this.#holds === 0) this.#publish();
    if (this.detector.memory.pending) this.#readRecordsSoon();
    for (const wake of [...this.#waiters]) wake();
  }

  /** A hold may have run out only because this process was stalled, so the screen gets the last word. */
  #wake(): void {
    this.refresh().then(
      () => this.update(),
      (error: unknown) => this.#warn('read the screen', error),
    );
  }

  #entry(entry: JournalEntry): void {
    this.#cursor = entry.seq;
    if (entry.type === 'hook' && entry.held) this.#openHooks.add(entry.seq);
    if (entry.type === 'hook-closed') this.#openHooks.delete(entry.hook);
    this.detector.entry(entry);
    this.update();
  }

  /** A held hook that is no ask, or no longer one, would keep the CLI waiting. */
  #releaseHooks(): void {
    for (const seq of this.#openHooks) {
      if (this.detector.memory.held.some(({ hook }) => hook === seq)) continue;
      this.#openHooks.delete(seq);
      this.terminal.reply(seq, {}).catch((error: unknown) => this.#warn('release a hook', error));
    }
  }

  #end(): string | undefined {
    const { exit, verdict, turns, turn, vouched } = this.detector.memory;
    if (exit) return 'exit';
    if (verdict.ask) return verdict.ask.key;
    const toldAll = vouched && turn?.message !== undefined;
    return turn && isReadyForInput(verdict.activity) && !toldAll ? `turn ${turns}` : undefined;
  }

  #publish(): void {
    const end = this.#end();
    if (this.#records && end !== undefined && end !== this.#endRead) {
      this.#endRead = end;
      void this.unobserved(() => this.#readRecords());
      return;
    }
    const { reading, memory } = this.detector;
    // The records have just told of a question that the turn left open, which is about to take the place of this rest.
    if (memory.sight.ask && isReadyForInput(reading.activity) && isBusy(this.reading.activity)) return;
    const notes = this.detector
      .takeNotes()
      .map((note) => ({ ...note, id: `${this.request.session}-${note.id ?? ''}` }));
    const changed = !isDeepStrictEqual(coarse(reading), coarse(this.reading));
    if (isReadyForInput(reading.activity) && !isReadyForInput(this.reading.activity)) void this.#readRecords();
    if (changed || isBusy(reading.activity)) this.#readRecordsSoon();
    if (!changed && notes.length === 0) return;
    this.reading = reading;
    this.request.onUpdate({ reading, notes, bookmark: { cursor: this.#cursor, memory: structuredClone(memory) } });
  }

  #readRecordsSoon(): void {
    if (!this.#records || this.#recordsTimer || this.detector.memory.exit) return;
    this.#recordsTimer = setTimeout(() => {
      void this.#readRecords().then(() => {
        this.#recordsTimer = undefined;
        this.update();
      });
    }, RECORDS_EVERY_MS);
  }

  /** Reads one at a time, and never rejects: without its records a session is still followed by its screen. */
  #readRecords(): Promise<void> {
    const read = async (): Promise<void> => {
      const { memory } = this.detector;
      const known = () => {
        const { conversation, transcript, turn, pending, clearedAtMs, asksSeen } = memory;
        const turnAtMs = turn?.inputAtMs ?? turn?.atMs;
        return { conversation, transcript, turnAtMs, submittedAtMs: pending?.atMs, clearedAtMs, asksSeen };
      };
      const before = known();
      const signals = (await this.#records?.({ ...before, title: memory.title, asking: memory.sight.ask })) ?? [];
      // If the session has moved on meanwhile, only what was spent is still true.
      const current = isDeepStrictEqual(before, known());
      this.detector.signals(current ? signals : signals.filter(({ type }) => type === 'usage' || type === 'tool'), {
        atMs: Date.now(),
      });
    };
    this.#recordsRead = this.#recordsRead
      .then(read)
      .catch((error: unknown) => this.#warn('read the transcript', error));
    return this.#recordsRead;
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
