import type { Profile } from '../../core/settings';
import { permissionAsk, planAsk } from '../asks';
import { showsAsk, type ScreenState, type View } from '../screen/screen';
import { menuOf, numberedRows } from '../screen/screen-text';

/** What has scrolled further up than this is history. */
const TAIL_LINES = 12;

/**
 * Screen rules from a profile's patterns. A match is believed where the program is waiting: on the cursor's line, at
 * the very end of the output, or above a menu. Elsewhere in the tail it only backs up a judge's verdict.
 */
export function screenRules({ patterns }: Profile): (view: View) => ScreenState {
  const test = (name: keyof Profile['patterns'], text: string): boolean =>
    patterns[name] !== undefined && new RegExp(patterns[name], 'mu').test(text);

  return ({ lines, cursor, notification }) => {
    const end = lines.findLastIndex(Boolean) + 1;
    const tail = lines.slice(Math.max(0, end - TAIL_LINES), end);
    const text = tail.join('\n');
    // Rows come without their trailing blanks, which a prompt such as "> " ends in.
    const atCursor = (lines[cursor.row] ?? '').padEnd(cursor.col);
    const waitsAt = (name: keyof Profile['patterns']): boolean =>
      [atCursor, atCursor.trimEnd(), ...(atCursor.trim() ? [] : tail.slice(-1))].some((line) => test(name, line));
    const evidence = (name: string): string => `the screen matches the profile's ${name} pattern`;
    const rows = numberedRows(tail);
    const menu = rows.length > 1 ? menuOf(rows) : undefined;
    const ready = waitsAt('ready');
    const detail = (shown: readonly string[]) => ({ format: 'text', text: shown.join('\n') }) as const;
    const asks = {
      permission: permissionAsk('Allow this?', { detail: detail(tail) }),
      plan: planAsk(detail(lines.slice(0, end))),
    };

    for (const kind of ['permission', 'plan'] as const)
      if (waitsAt(kind) || (menu && !ready && test(kind, text))) return showsAsk(asks[kind], evidence(kind), menu);
    if (ready ? tail.slice(-2).some((line) => test('working', line)) : test('working', text))
      return { activity: 'working', evidence: evidence('working') };

    // The reply to the latest prompt is all that follows the prompt before the one that is waiting.
    const above = lines.slice(0, ready ? Math.min(cursor.row, end - 1) : end);
    const mark = ready ? atCursor.trim() : '';
    const reply = above.slice(mark ? above.findLastIndex((line) => line.trim().startsWith(mark)) + 1 : 0);
    const message = reply.join('\n').trim();
    const last = reply.filter(Boolean).slice(-3);
    const input = ready || test('ready', text) ? '' : undefined;
    if (test('limit', last.join('\n')))
      return {
        activity: 'limit',
        evidence: evidence('limit'),
        complaint: { kind: 'limit', text: last.join(' ') },
        input,
      };
    if (ready) return { activity: 'idle', evidence: evidence('ready'), input, message };
    if (notification !== undefined && test('ready', notification))
      return { activity: 'idle', evidence: "its notification matches the profile's ready pattern", input, message };
    return { activity: 'unknown', evidence: 'it is silent, and no pattern says why', input, message };
  };
}
