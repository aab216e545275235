import type { Option } from '../../core/question/question';
import { commandAsk, dialogAsk, permissionAsk, planAsk, questionAsk, singleChoice, type Asking } from '../asks';
import { showsAsk, type ScreenState } from '../screen/screen';
import { linesBefore, menuOf, numberedRows, paragraphsOf, textOf, unwrap, type MenuRow } from '../screen/screen-text';
import { afterTurn, cellsOf, complaintOf } from './conversation';

export const OTHER_ANSWER = 'None of the above';
export const IMPLEMENT = /^Yes, implement this plan/;

const HOOKS_ADVICE =
  'Drover adds five hooks, which report to Drover alone. Codex asks once if you trust them. Without them Drover reads the screen, and Codex asks again each time it starts.';
const PERMISSION_HEADING = /^ {2}(Would you like to |Do you want to approve |.* needs your approval)/;

/** A row is a label, then perhaps a gap and a description. Each wraps within its own column. */
function optionOf(lines: readonly string[], { line, text, more }: MenuRow): Option {
  const start = (lines[line] ?? '').length - text.length;
  const own = lines.slice(line, line + 1 + more.length).map((each) => each.slice(start));
  const gap = / {2,}(?=\S)/.exec(text);
  if (!gap) return { label: unwrap(own) };
  const column = gap.index + gap[0].length;
  return {
    label: unwrap(own.map((each) => each.slice(0, column))),
    description: unwrap(own.map((each) => each.slice(column))),
  };
}

/** The last block of indented lines: a dialog's heading, which two blank lines set apart from the conversation. */
function headingOf(above: readonly string[]): string[] {
  const blocks = (cellsOf(above).at(-1) ?? [])
    .join('\n')
    .trimEnd()
    .split(/\n{3,}/);
  return paragraphsOf((blocks.at(-1) ?? '').split('\n')).map(unwrap);
}

function permission(above: readonly string[]): Asking {
  const cell = cellsOf(above).at(-1) ?? [];
  const start = cell.findIndex((line) => PERMISSION_HEADING.test(line));
  const body = cell.slice(Math.max(0, start)).map((line) => line.slice(2));
  const [heading = 'Allow this?', ...facts] = paragraphsOf(body).map(unwrap);

  const prompt = body.findIndex((line) => line.startsWith('$ '));
  if (prompt >= 0) {
    const command = body.slice(prompt).join('\n').slice(2).trimEnd();
    const reason = facts.find((fact) => fact.startsWith('Reason: '))?.replace('Reason:', '') ?? '';
    // A break may be the terminal's or the command's own, so only a command on one line is known in full.
    return commandAsk(`Run this command?${reason}`, command, !command.includes('\n'));
  }
  const detail = { format: 'text', text: body.join('\n').trim() } as const;
  if (!heading.includes('following edits')) return permissionAsk(heading, { detail });
  const destinations = (paragraphsOf(body).at(-1) ?? [])
    .join('\n')
    .split(/^Destination:\s*/m)
    .slice(1);
  const [file, ...others] = destinations.map((path) => path.replace(/\n\s*/g, ''));
  if (!file) return permissionAsk(heading, { detail, tool: { name: 'edit' } });
  const tool = { name: 'edit', ...(others.length === 0 && { subject: file }) };
  return permissionAsk(`Change ${[file, ...others].join(', ')}?`, { detail, tool, location: { file } });
}

function question(above: readonly string[], shown: readonly Option[]): Asking {
  const counter = above.findLastIndex((line) => /^ {2}Question \d+\/\d+/.test(line));
  const text = unwrap(counter < 0 ? (paragraphsOf(above).at(-1) ?? []) : above.slice(counter + 1));
  const options = shown.filter(({ label }) => label !== OTHER_ANSWER);
  return questionAsk([singleChoice(text, options)]);
}

function plan(above: readonly string[]): Asking {
  const cell = cellsOf(above).findLast(([first]) => first === '• Proposed Plan') ?? [];
  const text = textOf(linesBefore(cell.slice(1), (line) => /^ {2}(Worked for |Implement this plan\?)/.test(line)));
  return planAsk(text ? { format: 'markdown', text } : undefined, 'Implement this plan?');
}

/** What a menu that has taken the input box's place is asking. */
export function readDialog(lines: readonly string[]): ScreenState | undefined {
  const rows = numberedRows(lines);
  const last = rows.at(-1);
  if (!last) return undefined;
  const below = lines.slice(last.line + 1 + last.more.length);
  const footer = unwrap(below);
  // A numbered prompt in the conversation looks like a menu too, but has further cells under it and no list of keys.
  if (cellsOf(below).length > 1 || !/\b(enter|esc)\b/i.test(footer)) return undefined;

  const above = lines.slice(0, rows[0]?.line);
  const shown = rows.map((row) => optionOf(lines, row));
  const menu = menuOf(rows, (row) => optionOf(lines, row).label);
  if (/to submit (answer|all)/.test(footer))
    return showsAsk(question(above, shown), 'a question is on the screen', menu);
  if (IMPLEMENT.test(menu.labels[0] ?? '')) return showsAsk(plan(above), 'it offers to implement a plan', menu);
  if (/^Yes, (proceed|just this once|grant)/.test(menu.labels[0] ?? ''))
    return showsAsk(permission(above), 'a request for approval is on the screen', menu);

  const heading = headingOf(above);
  const cells = cellsOf(above);
  // An offer of a cheaper model or of more credit follows a turn, whose end it must not hide.
  const dismiss = menu.labels.find((label) => /^(Keep current model|No)$/.test(label));
  if (dismiss && (complaintOf(cells) || heading[0]?.startsWith('Approaching rate limits')))
    return { ...afterTurn(cells), menu, dismiss };
  const reviewsHooks = heading[0]?.startsWith('Hooks need review') === true;
  const text = [...heading, ...(reviewsHooks ? [HOOKS_ADVICE] : [])].join('\n');
  // "Review hooks" opens a browser that only the terminal can work.
  const options = shown.filter(({ label }) => label !== 'Review hooks');
  return showsAsk(dialogAsk(text, options), 'a menu is on the screen', menu);
}
