import type { Terminal } from '@xterm/headless';

const SHOW_CURSOR = 25;
const SGR_MOUSE = 1006;
const SGR_PIXEL_MOUSE = 1016;
const ALTERNATE_BUFFER = 1049;

type Region = { readonly top: number; readonly bottom: number };

/**
 * The modes that xterm.js neither reports nor serializes, tracked from the sequences that set them. Every handler
 * returns false, so that xterm.js acts on the sequence too.
 */
export class TrackedModes {
  cursorVisible = true;
  #sgrMouse = false;
  /** Each buffer has a scroll region of its own. Rows count from 1. */
  #regions: { normal?: Region; alternate?: Region } = {};

  /** `leavingAlternate` is told here because a second handler for the same sequences would slow a flood. */
  constructor(
    private readonly terminal: Terminal,
    private readonly leavingAlternate: () => void,
  ) {
    const { parser, buffer } = terminal;
    parser.registerCsiHandler({ prefix: '?', final: 'h' }, (modes) => this.#switch(modes, true));
    parser.registerCsiHandler({ prefix: '?', final: 'l' }, (modes) => this.#switch(modes, false));
    parser.registerCsiHandler({ final: 'r' }, ([first, last]) => {
      const top = Number(first) || 1;
      const bottom = Math.min(Number(last) || Infinity, terminal.rows);
      if (bottom > top) this.#regions[buffer.active.type] = { top, bottom };
      return false;
    });
    // A soft reset.
    parser.registerCsiHandler({ intermediates: '!', final: 'p' }, () => {
      this.cursorVisible = true;
      this.#regions[buffer.active.type] = undefined;
      return false;
    });
    // A full reset, after which xterm.js leaves a hidden cursor hidden.
    parser.registerEscHandler({ final: 'c' }, () => {
      this.#sgrMouse = false;
      this.#regions = {};
      return false;
    });
    buffer.onBufferChange(() => (this.#regions.alternate = undefined));
    terminal.onResize(() => (this.#regions = {}));
  }

  /** The sequences that set these modes in another terminal. */
  serialize(): string {
    const { type, cursorX, cursorY } = this.terminal.buffer.active;
    const { top = 1, bottom = this.terminal.rows } = this.#regions[type] ?? {};
    return [
      // Setting a region moves the cursor, so it is put back.
      top > 1 || bottom < this.terminal.rows ? `\x1b[${top};${bottom}r\x1b[${cursorY + 1};${cursorX + 1}H` : '',
      this.cursorVisible ? '' : `\x1b[?${SHOW_CURSOR}l`,
      this.#sgrMouse ? `\x1b[?${SGR_MOUSE}h` : '',
    ].join('');
  }

  #switch(modes: readonly unknown[], on: boolean): false {
    for (const mode of modes) {
      if (mode === SHOW_CURSOR) this.cursorVisible = on;
      else if (mode === SGR_MOUSE || mode === SGR_PIXEL_MOUSE) this.#sgrMouse = on && mode === SGR_MOUSE;
      else if (mode === ALTERNATE_BUFFER && !on && this.terminal.buffer.active.type === 'alternate')
        this.leavingAlternate();
    }
    return false;
  }
}
