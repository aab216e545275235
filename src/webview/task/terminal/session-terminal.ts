import { FitAddon } from '@xterm/addon-fit';
import { SearchAddon } from '@xterm/addon-search';
import { Terminal } from '@xterm/xterm';
import type { Frame } from '../../../core/session/session';
import type { TerminalLook } from '../../messages/pages';
import { editor } from '../editor';
import { useOf } from './keys';
import { fileLinks, markedLinks } from './links';
import { ignoreQueries, isFocusReport } from './queries';
import { terminalTheme } from './theme';

const SCROLLBACK_LINES = 10_000;
/** An agent redraws everything at each new size, so it is told only once the divider has come to rest. */
const RESIZE_REST_MS = 120;
/** Below this an agent's menus no longer fit. A smaller pane scrolls instead. */
const SMALLEST = { cols: 50, rows: 16, fontSize: 9 };
const FULL_RESET = '\x1bc';
const HIDE_CURSOR = '\x1b[?25l';

interface Options {
  readonly session: string;
  readonly live: boolean;
  readonly look: TerminalLook;
  readonly onFind: () => void;
}

let views = 0;

/** One session in xterm.js. While the session lives, its size is the keeper's, and this only asks for another. */
export class SessionTerminal {
  readonly search = new SearchAddon();
  readonly #fitter = new FitAddon();
  readonly #view = ++views;
  readonly #terminal: Terminal;
  readonly #stops: (() => void)[];
  #live: boolean;
  #resizeTimer?: number;

  constructor(
    element: HTMLElement,
    private readonly options: Options,
  ) {
    const { look, session, live } = options;
    this.#live = live;
    const terminal = (this.#terminal = new Terminal({
      allowProposedApi: true,
      fontFamily: look.fontFamily,
      fontSize: look.fontSize,
      lineHeight: look.lineHeight,
      screenReaderMode: look.screenReader,
      scrollback: SCROLLBACK_LINES,
      // An agent picks its colours for its own theme, which may be dark where the editor's is light.
      minimumContrastRatio: 4.5,
      theme: terminalTheme(),
      linkHandler: markedLinks,
    }));
    terminal.loadAddon(this.#fitter);
    terminal.loadAddon(this.search);
    terminal.registerLinkProvider(fileLinks(terminal));
    ignoreQueries(terminal.parser);
    terminal.onData((data) => isFocusReport(data) || this.#type(data));
    terminal.attachCustomKeyEventHandler((event) => this.#isForSession(event));
    terminal.open(element);
    terminal.textarea?.setAttribute('aria-label', 'Terminal input. Press F6 to leave.');
    // With several viewers, the one in use decides the size.
    terminal.textarea?.addEventListener('focus', () => this.#fitSoon());

    const sizes = new ResizeObserver(() => this.#fitSoon());
    const themes = new MutationObserver(() => (terminal.options.theme = terminalTheme()));
    sizes.observe(element);
    themes.observe(document.documentElement, { attributeFilter: ['style'] });
    this.#stops = [
      () => sizes.disconnect(),
      () => themes.disconnect(),
      editor.listen((message) => message.type === 'frame' && message.view === this.#view && this.#draw(message.frame)),
    ];
    editor.post({ type: 'view', view: this.#view, session });
  }

  focus(): void {
    this.#terminal.focus();
  }

  dispose(): void {
    clearTimeout(this.#resizeTimer);
    for (const stop of this.#stops) stop();
    this.#terminal.dispose();
  }

  /** xterm.js parses later than it is written to, so a change of size has to wait its turn among the writes. */
  #draw(frame: Frame): void {
    const terminal = this.#terminal;
    if ('cols' in frame) terminal.write('', () => terminal.resize(frame.cols, frame.rows));
    if (frame.type === 'snapshot') terminal.write(FULL_RESET);
    if (frame.type === 'end') {
      this.#live = false;
      terminal.write(HIDE_CURSOR);
    }
    terminal.write('data' in frame ? frame.data : '', () => {
      editor.post({ type: 'drawn', view: this.#view });
      if (frame.type === 'snapshot' || frame.type === 'end') this.#fitSoon();
    });
  }

  #type(data: string): void {
    if (this.#live) editor.post({ type: 'keys', data });
  }

  #fitSoon(): void {
    clearTimeout(this.#resizeTimer);
    this.#resizeTimer = setTimeout(() => this.#fit(), RESIZE_REST_MS);
  }

  #fit(): void {
    const room = this.#fitter.proposeDimensions();
    if (!room?.cols) return;
    const cols = Math.max(room.cols, SMALLEST.cols);
    const rows = Math.max(room.rows, SMALLEST.rows);
    if (cols === this.#terminal.cols && rows === this.#terminal.rows) return;
    if (this.#live) editor.post({ type: 'resize', cols, rows });
    else if (this.#terminal.buffer.active.type === 'normal') this.#terminal.resize(cols, rows);
    else this.#scaleTo(room);
  }

  /** Lines can be wrapped anew, but a full-screen drawing would be cut, with nobody left to redraw it. */
  #scaleTo(room: { cols: number; rows: number }): void {
    const { options, cols, rows } = this.#terminal;
    const usual = this.options.look.fontSize;
    const fitting = Math.floor((options.fontSize ?? usual) * Math.min(room.cols / cols, room.rows / rows));
    options.fontSize = Math.min(usual, Math.max(SMALLEST.fontSize, fitting));
  }

  #isForSession(event: KeyboardEvent): boolean {
    const use = useOf(event, { mac: navigator.userAgent.includes('Mac'), selection: this.#terminal.hasSelection() });
    if (use === 'session') return this.#live;
    if (use === 'editor' || use === 'paste' || event.type !== 'keydown') return false;
    event.preventDefault();
    event.stopPropagation();
    if (use === 'newline') this.#type('\x1b\r');
    if (use === 'find') this.options.onFind();
    if (use === 'leave') document.querySelector<HTMLElement>('.timeline')?.focus();
    if (use === 'copy') {
      void navigator.clipboard.writeText(this.#terminal.getSelection());
      this.#terminal.clearSelection();
    }
    return false;
  }
}
