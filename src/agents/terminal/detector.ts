import type { Reading } from '../../core/session/reading';
import type { JournalEntry, Screen } from '../../core/session/terminal';
import type { Cli, Origin, Sight, Signal, View } from '../cli';
import { unspaced } from '../wrapped-text';
import { parseWriteId } from '../detector/input-id';
import { blankMemory, isReadyForInput, isBusy, openTurn, type Memory } from './memory';
import { readingOf } from '../detector/reading';
import { hear, type Note, type Source } from './signals';
import { beginTurn, forgetConversation, sawWork, take } from '../detector/turns';
import { lastVerdict, REST_HOLD_MS, weigh, type Moment } from './verdict';

/** Input that has had no effect for this long is lost. A prompt of 200 kB can take 20 s on a busy machine. */
const INPUT_WAIT_MS = 45_000;
/** Between two dialogs a CLI looks busy for an instant. */
const ANSWERED_HOLD_MS = 400;

/** A CLI that is told to end drops its hooks first, and is gone within this. */
const SHUTDOWN_MS = 5000;

const noScreen = {
  cols: 0,
  lines: [],
  brightLines: [],
  cursor: { row: 0, col: 0, visible: false },
  bracketedPaste: false,
};

/**
 * Works out what one session is doing. It does no I/O and has no clock: it is told what happened and when, and
 * `settle` says when it wants to be asked again. A live session and a replay run this same code.
 */
export class Detector {
  readonly memory: Memory;
  #screen?: Screen;
  #notes: Note[] = [];

  constructor(
    private readonly cli: Cli,
    private readonly origin: Origin,
    from: { readonly memory?: Memory; readonly launchedWith?: string } = {},
  ) {
    const { atMs, resume } = origin;
    this.memory = from.memory ?? { ...blankMemory(atMs), conversation: resume, prompted: resume !== undefined };
    if (from.memory || from.launchedWith === undefined) return;
    this.memory.pending = { id: from.launchedWith, kind: 'prompt', atMs };
    beginTurn(this.memory, atMs, 'it was started with its prompt');
  }

  get reading(): Reading {
    return readingOf(this.memory);
  }

  get view(): View {
    const { title, notification, memo } = this.memory;
    return { ...(this.#screen ?? noScreen), title, notification, memo };
  }

  takeNotes(): Note[] {
    return this.#notes.splice(0);
  }

  entry(entry: JournalEntry): void {
    const { memory } = this;
    switch (entry.type) {
      case 'hook':
        memory.hooked = true;
        this.signals(this.cli.hooks?.read(entry.channel, entry.body, this.origin) ?? [], {
          atMs: entry.atMs,
          hook: entry,
        });
        return;
      case 'hook-closed':
        this.#hookClosed(entry);
        return;
      case 'title':
        memory.title = entry.title;
        this.#look(entry.atMs);
        return;
      case 'notification':
        memory.notification = entry.text;
        this.#look(entry.atMs);
        return;
      case 'input':
        this.#wrote(entry.id, entry.atMs);
        return;
      case 'exit':
        if (entry.atMs > (memory.hookClosedAtMs ?? 0) + SHUTDOWN_MS) memory.abandoned = undefined;
        memory.verdict = lastVerdict(memory, { nowMs: entry.atMs, zone: this.origin.zone, reached: () => false });
        memory.exit = entry.exit;
    }
  }

  signals(signals: readonly Signal[], source: Source): void {
    const { memo } = this.memory;
    for (const signal of signals) {
      const note = hear(this.memory, signal, source);
      if (note) this.#notes.push(note);
    }
    if (memo !== this.memory.memo) this.#look(source.atMs);
  }

  screen(screen: Screen): void {
    const { memory } = this;
    const changed = screen.outputAtMs !== memory.outputAtMs;
    if (changed) memory.judged = undefined;
    if (changed && this.cli.quietMs !== undefined && (memory.pending ?? memory.turn ?? memory.everRested))
      sawWork(memory, screen.outputAtMs, 'it is writing output');
    this.#screen = screen;
    memory.outputAtMs = screen.outputAtMs;
    memory.userInputAtMs = screen.userInputAtMs;
    this.#look(Math.max(memory.sightAtMs, screen.outputAtMs));
  }

  judged(verdict: NonNullable<Memory['judged']>): void {
    if (this.memory.verdict.activity === 'unknown') this.memory.judged = verdict;
  }

  /** Brings the reading up to date. Returns the time at which it might change with no further news. */
  settle(nowMs: number): number | undefined {
    const { memory } = this;
    if (memory.exit) return undefined;
    let wakeAtMs: number | undefined;
    const reached = (atMs: number): boolean => {
      if (atMs > nowMs) wakeAtMs = Math.min(atMs, wakeAtMs ?? atMs);
      return atMs <= nowMs;
    };
    const { quietMs } = this.cli;
    const writing = quietMs !== undefined && memory.outputAtMs > 0 && !reached(memory.outputAtMs + quietMs);
    const sight: Sight = writing ? { activity: 'working', evidence: 'it is writing output' } : memory.sight;

    const movedOn = isBusy(sight.activity) || isReadyForInput(sight.activity);
    if (movedOn && memory.held.some(({ shown }) => shown) && reached(memory.sightAtMs + ANSWERED_HOLD_MS))
      memory.held = memory.held.filter(({ shown }) => !shown);
    if (!isBusy(sight.activity) && !sight.ask) this.#settleInput(sight, reached);
    memory.verdict = weigh(memory, sight, { nowMs, zone: this.origin.zone, reached }) ?? memory.verdict;
    if (isReadyForInput(memory.verdict.activity)) this.#rested(sight);
    return wakeAtMs;
  }

  #look(atMs: number): void {
    const { memory } = this;
    const before = memory.sight;
    // A quick turn can be over before the next screen comes, and the last one shows how the turn before it ended.
    const outdated = this.#screen && this.#screen.atMs < (openTurn(memory)?.atMs ?? 0);
    const sight = this.cli.look(outdated ? { ...this.view, ...noScreen } : this.view);
    memory.conversationMissing ||= sight.conversationMissing === true;
    if (memory.conversationMissing) memory.conversation = undefined;
    memory.contextPercent = sight.contextPercent ?? memory.contextPercent;
    memory.sight = sight;
    if (sight.activity !== before.activity || fingerprint(sight) !== fingerprint(before)) {
      memory.sightAtMs = atMs;
      if (sight.ask) memory.asksSeen += 1;
    }
    // A turn can reach its first ask without ever having looked busy.
    if (sight.ask && sight.activity !== 'dialog' && !before.ask && memory.pending)
      sawWork(memory, atMs, sight.evidence);
    if (!isBusy(sight.activity)) {
      if (!isReadyForInput(sight.activity)) for (const held of memory.held) held.shown = true;
    } else if (!isBusy(before.activity)) sawWork(memory, atMs, sight.evidence);
  }

  #hookClosed({ hook, answered, atMs }: Extract<JournalEntry, { type: 'hook-closed' }>): void {
    const { memory } = this;
    const closed = memory.held.find((held) => held.hook === hook);
    if (!closed) return;
    memory.held = memory.held.filter((held) => held !== closed);
    memory.hookClosedAtMs = atMs;
    memory.abandoned = answered ? undefined : closed.ask;
  }

  #wrote(text: string, atMs: number): void {
    const { memory } = this;
    const write = parseWriteId(text);
    const turn = openTurn(memory);
    if (write?.stage === 'text') memory.typed = write.id;
    if (write?.stage === 'interrupt' && turn && turn.endedAtMs === undefined) turn.interrupted = true;
    if (write?.stage !== 'submit') return;
    if (turn) turn.over = true;
    if (write.kind === 'clear') memory.clearedAtMs = atMs;
    Object.assign(memory, { typed: undefined, everRested: true, vouched: false });
    memory.pending = { id: write.id, kind: write.kind, atMs };
  }

  /** Confirms, by the screen, a command that runs no turn; and gives up on input that came to nothing. */
  #settleInput(sight: Sight, reached: Moment['reached']): void {
    const { memory } = this;
    const { pending, outputAtMs } = memory;
    if (!pending) return;
    const shown = sight.finished === pending.kind && outputAtMs > pending.atMs;
    // A CLI with rules of its own has to show an empty conversation. Of any other, a response is all there is to see.
    const provable = pending.kind === 'clear' && this.cli.quietMs === undefined;
    const ran = !provable && pending.stirred && sight.input !== undefined;
    if ((shown || ran) && reached(Math.max(pending.atMs, memory.sightAtMs) + REST_HOLD_MS)) {
      if (pending.kind === 'clear') forgetConversation(memory);
      take(memory);
    } else if (reached(Math.max(pending.atMs, memory.sightAtMs) + INPUT_WAIT_MS)) memory.pending = undefined;
  }

  #rested(sight: Sight): void {
    const { memory } = this;
    const { turn, verdict } = memory;
    memory.everRested = true;
    memory.abandoned = undefined;
    if (!turn || memory.pending) return;
    turn.backgroundShown ||= sight.background !== undefined;
    // Closing a limit's menu leaves a plain prompt, but the turn has still failed.
    if (verdict.trouble)
      turn.complaint ??= verdict.trouble.kind === 'api' ? { text: verdict.trouble.text } : verdict.trouble;
    if (turn.over) return;
    turn.over = true;
    turn.shownMessage = sight.message;
    if (turn.endedAtMs !== undefined) return;
    turn.interrupted ||= sight.interrupted;
    turn.takenBack = Boolean(sight.input) && (memory.userInputAtMs ?? 0) > turn.atMs;
  }
}

/** The same for one ask however its lines are wrapped. */
const fingerprint = ({ ask }: Sight): string =>
  ask ? unspaced([ask.text, ask.tool?.subject, ...ask.parts.map(({ text }) => text)].join('')) : '';
