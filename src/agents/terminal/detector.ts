import type { Reading } from '../../core/session/reading';
import type { JournalEntry, Screen } from '../../core/session/terminal';
import type { Cli, Origin, Signal } from '../cli';
import type { ScreenState, View } from '../screen/screen';
import { unspaced } from '../screen/screen-text';
import {
  blankMemory,
  inputKinds,
  isAtPrompt,
  isWorking,
  openTurn,
  readingOf,
  type DetectorMemory,
  type InputKind,
} from './memory';
import { beginTurn, forgetConversation, hear, sawWork, take, type Note, type SignalSource } from './signals';
import { lastVerdict, PROMPT_SETTLE_MS, weigh, type Timing } from './verdict';

/** `ignored` writes nothing. It puts on record that an interrupt had no effect. */
const stages = ['text', 'submit', 'interrupt', 'ignored', 'key'] as const;

/** What one write to the terminal was for. The keeper journals only its id, so the id has to say it all. */
export interface Write {
  readonly stage: (typeof stages)[number];
  readonly kind: InputKind;
  readonly id: string;
}

export const writeId = ({ stage, kind, id }: Write): string => `${stage}:${kind}:${id}`;

function parseWriteId(text: string): Write | undefined {
  const [first, second, ...rest] = text.split(':');
  const stage = stages.find((name) => name === first);
  const kind = inputKinds.find((name) => name === second);
  return stage && kind && { stage, kind, id: rest.join(':') };
}

/** Input that has had no effect for this long is lost. A prompt of 200 kB can take 20 s on a busy machine. */
const INPUT_WAIT_MS = 45_000;
/** Between two dialogs a CLI looks busy for an instant. */
const ANSWERED_SETTLE_MS = 400;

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
  readonly memory: DetectorMemory;
  #screen?: Screen;
  #notes: Note[] = [];

  constructor(
    private readonly cli: Cli,
    private readonly origin: Origin,
    from: { readonly memory?: DetectorMemory; readonly launchedWith?: string } = {},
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
      case 'acp':
        return;
      case 'title':
        memory.title = entry.title;
        this.#readScreen(entry.atMs);
        return;
      case 'notification':
        memory.notification = entry.text;
        this.#readScreen(entry.atMs);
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

  signals(signals: readonly Signal[], source: SignalSource): void {
    const { memo } = this.memory;
    for (const signal of signals) {
      const note = hear(this.memory, signal, source);
      if (note) this.#notes.push(note);
    }
    if (memo !== this.memory.memo) this.#readScreen(source.atMs);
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
    this.#readScreen(Math.max(memory.onScreenSinceMs, screen.outputAtMs));
  }

  judged(verdict: NonNullable<DetectorMemory['judged']>): void {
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
    const onScreen: ScreenState = writing ? { activity: 'working', evidence: 'it is writing output' } : memory.onScreen;

    const movedOn = isWorking(onScreen.activity) || isAtPrompt(onScreen.activity);
    if (movedOn && memory.hookAsks.some(({ shown }) => shown) && reached(memory.onScreenSinceMs + ANSWERED_SETTLE_MS))
      memory.hookAsks = memory.hookAsks.filter(({ shown }) => !shown);
    if (!isWorking(onScreen.activity) && !onScreen.ask) this.#settleInput(onScreen, reached);
    memory.verdict = weigh(memory, onScreen, { nowMs, zone: this.origin.zone, reached }) ?? memory.verdict;
    if (isAtPrompt(memory.verdict.activity)) this.#backAtPrompt(onScreen);
    return wakeAtMs;
  }

  #readScreen(atMs: number): void {
    const { memory } = this;
    const before = memory.onScreen;
    // A quick turn can be over before the next screen comes, and the last one shows how the turn before it ended.
    const outdated = this.#screen && this.#screen.atMs < (openTurn(memory)?.atMs ?? 0);
    const onScreen = this.cli.readScreen(outdated ? { ...this.view, ...noScreen } : this.view);
    memory.conversationMissing ||= onScreen.conversationMissing === true;
    if (memory.conversationMissing) memory.conversation = undefined;
    memory.onScreen = onScreen;
    if (onScreen.activity !== before.activity || fingerprint(onScreen) !== fingerprint(before)) {
      memory.onScreenSinceMs = atMs;
      if (onScreen.ask) memory.asksSeen += 1;
    }
    // A turn can reach its first ask without ever having looked busy.
    if (onScreen.ask && onScreen.activity !== 'dialog' && !before.ask && memory.pending)
      sawWork(memory, atMs, onScreen.evidence);
    if (!isWorking(onScreen.activity)) {
      if (!isAtPrompt(onScreen.activity)) for (const each of memory.hookAsks) each.shown = true;
    } else if (!isWorking(before.activity)) sawWork(memory, atMs, onScreen.evidence);
  }

  #hookClosed({ hook, answered, atMs }: Extract<JournalEntry, { type: 'hook-closed' }>): void {
    const { memory } = this;
    const closed = memory.hookAsks.find((each) => each.hook === hook);
    if (!closed) return;
    memory.hookAsks = memory.hookAsks.filter((each) => each !== closed);
    memory.hookClosedAtMs = atMs;
    memory.abandoned = answered ? undefined : closed.ask;
  }

  #wrote(text: string, atMs: number): void {
    const { memory } = this;
    const write = parseWriteId(text);
    const turn = openTurn(memory);
    if (write?.stage === 'text') memory.typed = write.id;
    if (write?.stage === 'interrupt' && turn && turn.endedAtMs === undefined) turn.interrupted = true;
    if (write?.stage === 'ignored' && turn && turn.endedAtMs === undefined) turn.interrupted = false;
    if (write?.stage !== 'submit') return;
    if (turn) turn.over = true;
    if (write.kind === 'clear') memory.clearedAtMs = atMs;
    Object.assign(memory, { typed: undefined, everRested: true, vouched: false });
    memory.pending = { id: write.id, kind: write.kind, atMs };
  }

  /** Confirms, by the screen, a command that runs no turn; and gives up on input that came to nothing. */
  #settleInput(onScreen: ScreenState, reached: Timing['reached']): void {
    const { memory } = this;
    const { pending, outputAtMs } = memory;
    if (!pending) return;
    const shown = onScreen.finished === pending.kind && outputAtMs > pending.atMs;
    // A built-in CLI proves a clear by showing an empty conversation. For any other, some output has to do.
    const provable = pending.kind === 'clear' && this.cli.quietMs === undefined;
    const ran = !provable && pending.stirred && onScreen.input !== undefined;
    if ((shown || ran) && reached(Math.max(pending.atMs, memory.onScreenSinceMs) + PROMPT_SETTLE_MS)) {
      if (pending.kind === 'clear') forgetConversation(memory);
      take(memory);
    } else if (reached(Math.max(pending.atMs, memory.onScreenSinceMs) + INPUT_WAIT_MS)) memory.pending = undefined;
  }

  #backAtPrompt(onScreen: ScreenState): void {
    const { memory } = this;
    const { turn, verdict } = memory;
    memory.everRested = true;
    memory.abandoned = undefined;
    if (!turn || memory.pending) return;
    turn.backgroundShown ||= onScreen.background !== undefined;
    // Closing a limit's menu leaves a plain prompt, but the turn has still failed.
    if (verdict.trouble)
      turn.complaint ??= verdict.trouble.kind === 'api' ? { text: verdict.trouble.text } : verdict.trouble;
    if (turn.over) return;
    turn.over = true;
    turn.shownMessage = onScreen.message;
    if (turn.endedAtMs !== undefined) return;
    turn.interrupted ||= onScreen.interrupted;
    turn.takenBack = Boolean(onScreen.input) && (memory.userInputAtMs ?? 0) > turn.atMs;
  }
}

/** The same for one ask however its lines are wrapped. */
const fingerprint = ({ ask }: ScreenState): string =>
  ask ? unspaced([ask.text, ask.tool?.subject, ...ask.parts.map(({ text }) => text)].join('')) : '';
