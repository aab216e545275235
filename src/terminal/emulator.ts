/* eslint-disable no-control-regex -- escape sequences are the subject */
import { SerializeAddon } from '@xterm/addon-serialize';
import * as headless from '@xterm/headless';
import type { Frame } from '../core/session/session';
import type { Screen, Size } from '../core/session/terminal';
import { TrackedModes } from './modes';

/** Node's own loader finds no named exports in this package, and a CommonJS one finds no default. */
const { Terminal } = (headless as { default?: typeof headless }).default ?? headless;

/** Each line costs twelve bytes a cell in every keeper. Older output is in the log. */
const SCROLLBACK_LINES = 1000;
/** Longer than any sequence that draws; what is cut off is an image or a clipboard. */
const MAX_SEQUENCE_LENGTH = 4096;
/** xterm.js loops as often as these sequences say, so a few stray bytes could stall it for minutes. */
const COUNTED_SEQUENCES = ['b', 'I', 'L', 'M', 'S', 'T', 'Z'];
const MAX_COUNT = 10_000;
const ALTERNATE_SCREEN = '\x1b[?1049h';
/** What a full-screen program prints on its way out is shorter than this. */
const MAX_EXIT_OUTPUT_LENGTH = 4096;
const UNFINISHED_SEQUENCE = /\x1b(?:\[[0-?]*[ -/]*|[\]P][^\x07\x1b]*\x1b?|[ -/]*)$/;

export interface EmulatorListener {
  title?(title: string): void;
  notification?(text: string): void;
  /** The terminal's answer to a query, such as where the cursor is. */
  answer?(data: string): void;
}

/** Turns a program's output into a screen. Keepers and replays share it, so a log gives what was seen live. */
export class Emulator {
  readonly #terminal: headless.Terminal;
  readonly #modes: TrackedModes;
  readonly #serializer = new SerializeAddon();
  /** The output since the last piece that had an escape in it. */
  #latest = '';
  /** The alternate screen as it was when the program last left it, and how much has been written since. */
  #left: { readonly drawing: string; since: number } | undefined;

  constructor({ cols, rows }: Size, listener: EmulatorListener = {}) {
    const terminal = new Terminal({
      cols,
      rows,
      scrollback: SCROLLBACK_LINES,
      allowProposedApi: true,
      logLevel: 'off',
    });
    this.#terminal = terminal;
    this.#modes = new TrackedModes(terminal, () => {
      const both = this.#serializer.serialize({ scrollback: 0, excludeModes: true });
      this.#left = { drawing: both.slice(both.indexOf(ALTERNATE_SCREEN) + ALTERNATE_SCREEN.length), since: 0 };
    });
    terminal.loadAddon(this.#serializer);
    terminal.onTitleChange((title) => listener.title?.(title));
    terminal.onData((data) => data && listener.answer?.(data));
    for (const final of COUNTED_SEQUENCES) {
      terminal.parser.registerCsiHandler({ final }, ([count]) => Number(count) > MAX_COUNT);
    }
    terminal.parser.registerOscHandler(9, (text) => {
      // A leading number marks a progress report or the like, which shares this code.
      if (!/^\d+(;|$)/.test(text)) listener.notification?.(text);
      return true;
    });
    terminal.parser.registerOscHandler(777, (text) => {
      const [kind, ...parts] = text.split(';');
      if (kind === 'notify') listener.notification?.(parts.filter(Boolean).join(': '));
      return true;
    });
  }

  get size(): Size {
    return { cols: this.#terminal.cols, rows: this.#terminal.rows };
  }

  /** The program has said that the screen is half drawn. */
  get midFrame(): boolean {
    return this.#terminal.modes.synchronizedOutputMode;
  }

  /** Parses at once, which keeps output in order with other events and leaves nothing to queue up in a flood. */
  write(data: string): void {
    if (data.includes('\x1b')) this.#latest = data;
    else this.#latest = this.#latest.length < MAX_SEQUENCE_LENGTH ? this.#latest + data : '';
    if (this.#left && (this.#left.since += data.length) > MAX_EXIT_OUTPUT_LENGTH) this.#left = undefined;
    // xterm.js parses on a timer, except for the first write after input, which it takes for an echo.
    this.#terminal.input('');
    this.#terminal.write(data);
  }

  resize(cols: number, rows: number): void {
    this.#terminal.resize(cols, rows);
  }

  screen(times: Pick<Screen, 'atMs' | 'outputAtMs' | 'userInputAtMs'>): Screen {
    const { cols, rows, modes } = this.#terminal;
    const buffer = this.#terminal.buffer.active;
    const cell = buffer.getNullCell();
    const lines: string[] = [];
    const brightLines: string[] = [];
    for (let row = 0; row < rows; row++) {
      const line = buffer.getLine(buffer.baseY + row);
      const text = line?.translateToString(true, 0, cols).trimEnd() ?? '';
      lines.push(text);
      brightLines.push(line && hasDimText(line, text, cell) ? withoutDim(line, cols, cell) : text);
    }
    return {
      ...times,
      cols,
      lines,
      brightLines,
      cursor: { row: buffer.cursorY, col: buffer.cursorX, visible: this.#modes.cursorVisible },
      bracketedPaste: modes.bracketedPasteMode,
    };
  }

  /** What brings an empty terminal to this one's state, so that later output can follow it. */
  snapshot(): Extract<Frame, { type: 'snapshot' }> {
    const unfinished = UNFINISHED_SEQUENCE.exec(this.#latest.slice(-MAX_SEQUENCE_LENGTH))?.[0] ?? '';
    const data = this.#serializer.serialize() + this.#modes.serialize() + unfinished;
    return { type: 'snapshot', ...this.size, data };
  }

  /** For a session that has ended. A full-screen program takes its screen with it, so that is put back above the rest. */
  lastSnapshot(): Extract<Frame, { type: 'snapshot' }> {
    const snapshot = this.snapshot();
    if (!this.#left || this.#terminal.buffer.active.type === 'alternate') return snapshot;
    const rest = this.#serializer.serialize({ excludeModes: true });
    return { ...snapshot, data: `${this.#left.drawing}\x1b[0m\x1b[${snapshot.rows};1H\r\n${rest}` };
  }

  dispose(): void {
    this.#terminal.dispose();
  }
}

/** Reading cells is most of a screen's cost, so this stops where the row's text ends. */
function hasDimText(line: headless.IBufferLine, text: string, cell: headless.IBufferCell): boolean {
  for (let col = 0, end = text.length; col < end && line.getCell(col, cell); col++) {
    if (cell.isDim()) return true;
    if (cell.getWidth() === 2) end++;
  }
  return false;
}

function withoutDim(line: headless.IBufferLine, cols: number, cell: headless.IBufferCell): string {
  let text = '';
  for (let col = 0; col < cols && line.getCell(col, cell); col++) {
    if (cell.getWidth() > 0) text += cell.isDim() ? ' ' : cell.getChars() || ' ';
  }
  return text.trimEnd();
}
