/* eslint-disable no-control-regex -- telling control sequences apart is the point */

/** A string such as a title or the clipboard, a control sequence, a short escape, or a lone control character. */
const CONTROL =
  /\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\x00-\x07\x0e-\x1f\x7f-\x9f]/g;
const UNFINISHED = /\x1b(?:[\]PX^_][^\x07\x1b]*\x1b?|\[[0-?]*[ -/]*|[ -/]*)$/;
/** Moving, erasing, scrolling, colours, modes, the cursor's shape and line-drawing characters. None gets a reply. */
const DRAWING = /^\x1b(?:\[[\d;:]*[@A-MPSTXZ`abdefghlmrsu]|\[\?[\d;]*[hl]|\[\d* q|[78DEM=>]|[()][0B])$/;

/** Longer than any sequence that draws. A string that never ends is let go of here, and shows as text. */
const MAX_HELD_CHARS = 4096;

/**
 * Passes on what draws a session's screen, and nothing else. The keeper has answered the program's queries, so a
 * second answer from the user's terminal would arrive as typing; and their clipboard and title are their own.
 */
export function drawingFilter(): (output: string) => string {
  let held = '';
  return (output) => {
    const text = held + output;
    const unfinished = UNFINISHED.exec(text)?.[0] ?? '';
    held = unfinished.length <= MAX_HELD_CHARS ? unfinished : '';
    return text
      .slice(0, text.length - held.length)
      .replace(CONTROL, (control) => (DRAWING.test(control) ? control : ''));
  };
}
