import { FitAddon } from '@xterm/addon-fit';
import { SearchAddon } from '@xterm/addon-search';
import {
  Terminal,
  type IBufferLine,
  type IFunctionIdentifier,
  type ILink,
  type ILinkHandler,
  type ILinkProvider,
  type IParser,
} from '@xterm/xterm';
import type { Frame } from '../../../core/session/session';
import type { TerminalLook } from '../../messages/pages';
import { pathsIn } from '../../messages/paths';
import { editor } from '../editor';
import { useOf } from './keys';
import { terminalTheme } from './theme';

const SCROLLBACK_LINES = 10_000;
/** An agent redraws everything at each new size, so it is told only once the divider has stopped moving. */
const RESIZE_DELAY_MS = 120;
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

/** One session in xterm.js. The keeper decides a live session's size, so this only requests one. */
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
    this.#resizeTimer = setTimeout(() => this.#fit(), RESIZE_DELAY_MS);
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
    if (use === 'leave') document.querySelector<HTMLElement>('.conversation')?.focus();
    if (use === 'copy') {
      void navigator.clipboard.writeText(this.#terminal.getSelection());
      this.#terminal.clearSelection();
    }
    return false;
  }
}

/** Device attributes, status and cursor reports, mode reports and the terminal's version. */
const CSI_QUERIES: readonly IFunctionIdentifier[] = [
  { final: 'c' },
  { prefix: '>', final: 'c' },
  { final: 'n' },
  { prefix: '?', final: 'n' },
  { intermediates: '$', final: 'p' },
  { prefix: '?', intermediates: '$', final: 'p' },
  { prefix: '>', final: 'q' },
];

/** The palette, and the foreground, background and cursor colours. */
const COLOUR_COMMANDS = [4, 10, 11, 12];

/** The keeper's terminal answers a program's queries. A second answer from here would arrive as typing. */
function ignoreQueries(parser: IParser): void {
  for (const query of CSI_QUERIES) parser.registerCsiHandler(query, () => true);
  for (const command of COLOUR_COMMANDS) parser.registerOscHandler(command, (data) => data.includes('?'));
  parser.registerDcsHandler({ intermediates: '$', final: 'q' }, () => true);
}

/** xterm.js also sends one of these by itself, whenever a program asks to be told of focus. */
const isFocusReport = (data: string): boolean => data === '\x1b[I' || data === '\x1b[O';

/** As in VS Code's own terminal, a plain click selects and a link needs Ctrl or Cmd. */
const meant = ({ ctrlKey, metaKey }: MouseEvent): boolean => ctrlKey || metaKey;

/** For links that a program marks itself. The editor asks before it opens an unknown site. */
const markedLinks: ILinkHandler = {
  activate: (event, url) => meant(event) && editor.post({ type: 'browse', url }),
};

/** A row's text, and the column of each of its characters, since some are two columns wide. */
function read(row: IBufferLine): { text: string; columns: number[] } {
  let text = '';
  const columns: number[] = [];
  for (let x = 0; x < row.length; x++) {
    const cell = row.getCell(x);
    if (cell?.getWidth()) text += cell.getChars() || ' ';
    while (columns.length < text.length) columns.push(x + 1);
  }
  return { text, columns };
}

const fileLinks = (terminal: Terminal): ILinkProvider => ({
  provideLinks(y, provide) {
    const row = terminal.buffer.active.getLine(y - 1);
    if (!row) return provide(undefined);
    const { text, columns } = read(row);
    provide(
      pathsIn(text).map(({ start, end, path, line }): ILink => ({
        text: path,
        range: { start: { x: columns[start] ?? 1, y }, end: { x: columns[end - 1] ?? 1, y } },
        activate: (event) => meant(event) && editor.post({ type: 'open', path, line }),
      })),
    );
  },
});
