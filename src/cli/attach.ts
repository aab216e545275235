/* eslint-disable no-control-regex -- telling control sequences apart is the point */
import type { Api } from '../api/api';
import { plainText } from '../base/text';
import type { Frame } from '../core/session/session';
import { unlessInterrupted } from './exit';
import { flushed, tell, write } from './output';

/** A string such as a title or the clipboard, a control sequence, a short escape, or a lone control character. */
const CONTROL =
  /\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\x00-\x07\x0e-\x1f\x7f-\x9f]/g;
const UNFINISHED = /\x1b(?:[\]PX^_][^\x07\x1b]*\x1b?|\[[0-?]*[ -/]*|[ -/]*)$/;
/** Moving, erasing, scrolling, colours, modes, the cursor's shape and line-drawing characters. None gets a reply. */
const DRAWING = /^\x1b(?:\[[\d;:]*[@A-MPSTXZ`abdefghlmrsu]|\[\?[\d;]*[hl]|\[\d* q|[78DEM=>]|[()][0B])$/;

/** Longer than any sequence that draws. A sequence that has not ended by then is shown as text. */
const MAX_PENDING_CHARS = 4096;

/**
 * Passes on only what draws a session's screen. The keeper has answered the program's queries, and a second answer
 * from the user's terminal would arrive as typing. Nor may a program set the user's clipboard or window title.
 */
export function drawingFilter(): (output: string) => string {
  let pending = '';
  return (output) => {
    const text = pending + output;
    const unfinished = UNFINISHED.exec(text)?.[0] ?? '';
    pending = unfinished.length <= MAX_PENDING_CHARS ? unfinished : '';
    return text
      .slice(0, text.length - pending.length)
      .replace(CONTROL, (control) => (DRAWING.test(control) ? control : ''));
  };
}

/** Ctrl+], as in telnet. Ctrl+C has to reach the agent. */
const DETACH_KEY = '\x1d';

const CLEAR = '\x1b[m\x1b[r\x1b[H\x1b[2J';
/**
 * Undoes what a program may have set: screen, margins, colours, cursor, keypad, paste, focus and mouse modes.
 * Origin mode is left, since resetting it moves the cursor to the top, and without margins it changes nothing.
 */
const RESTORE =
  '\x1b[?1047l\x1b7\x1b[r\x1b8\x1b[m\x1b(B\x1b[0 q\x1b>\x1b[4l\x1b[?7;25h\x1b[?1;1000;1002;1003;1004;1006;2004;2026l';

const MAX_CELLS = 1000;

const END_OF_INPUT = '\x04';

/**
 * Joins this terminal to a session until that ends, which gives true, or the user detaches. A pipe gets plain text.
 * A session that `isNew` begins below what is on the screen, and its input ends with this command's.
 */
export async function attachTerminal(api: Api, session: string, { isNew = false } = {}): Promise<boolean> {
  const { stdin, stdout } = process;
  let finish: (hasEnded: boolean) => void = () => undefined;
  const finished = new Promise<boolean>((resolve) => (finish = resolve));
  let filter = drawingFilter();
  let clear = isNew ? '' : CLEAR;
  let typing: Promise<unknown> = Promise.resolve();

  function draw(frame: Frame): Promise<void> | undefined {
    if (frame.type === 'end') finish(true);
    if (frame.type === 'end' || frame.type === 'resize') return undefined;
    if (frame.type === 'snapshot') filter = drawingFilter();
    const drawing = filter(frame.data);
    write(stdout.isTTY ? (frame.type === 'snapshot' ? clear : '') + drawing : plainText(drawing));
    clear = CLEAR;
    return flushed();
  }

  function type(keys: string): void {
    const [data = '', afterDetach] = keys.split(DETACH_KEY);
    // Typing fails once the session has ended, which its last frame already tells the user.
    if (data) typing = typing.then(() => api.type({ session, data })).catch(() => undefined);
    if (afterDetach !== undefined) void typing.then(() => finish(false));
  }

  async function resize(): Promise<void> {
    if (!stdout.isTTY) return;
    const [cols, rows] = [Math.min(stdout.columns, MAX_CELLS), Math.min(stdout.rows, MAX_CELLS)];
    // A terminal that reports no usable size gets the session at the size that it has.
    await api.resize({ session, cols, rows }).catch(() => undefined);
  }
  const onResize = () => void resize();

  await resize();
  if (stdin.isTTY) stdin.setRawMode(true);
  stdin.setEncoding('utf8').on('data', type);
  if (isNew) stdin.once('end', () => type(END_OF_INPUT));
  stdout.on('resize', onResize);
  const view = api.view(session, draw);
  try {
    await unlessInterrupted(finished);
  } finally {
    view.dispose();
    stdout.off('resize', onResize);
    stdin.off('data', type).pause();
    write(stdout.isTTY ? `${RESTORE}\n` : '\n');
    // Changing the terminal's mode blocks until its output has been read.
    await flushed();
    if (stdin.isTTY) stdin.setRawMode(false);
  }
  tell((await finished) ? 'The session has ended.' : 'Detached. The session goes on.');
  return finished;
}
