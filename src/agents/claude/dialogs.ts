import { oneLine } from '../../base/text';
import { commandAsk, dialogAsk, permissionAsk, planAsk, questionAsk, type Asking } from '../asks';
import { showsAsk, type Menu, type ScreenState, type View } from '../screen/screen';
import { indentOf, menuOf, numberedRows, paragraphsOf, unwrap, type MenuRow } from '../screen/screen-text';
import { endingOf } from './conversation';

/** A dialog takes the input box's place, under a rule that starts in the first column. */
const TOP = /^[─▔]{8,}/;
const DASHES = /^\s*╌{8,}/;
const KEY_HINT =
  /\b(esc|enter|space|\w+\+\w+) to (cancel|confirm|select|submit|continue|exit|go back|close|reject|toggle)\b|tab to amend/i;
const TICK_BOX = /^\[.\] /;
// Where it doubts the terminal, as on Windows, it draws ">" for "❯".
const ON_LAST_ROW = /^\s*[❯>]\s+(Next|Submit)$/;
/** The one choice in a limit's menu that costs nothing and sets nothing going. */
const STOP_AND_WAIT = /^Stop and wait/;

/** Labels for the rows of a question that are no options: their text changes as they are used. */
export const OWN_WORDS = 'Type something else';
export const NEXT = 'Next';
export const SUBMIT = 'Submit answers';
/** An answer cannot be empty, so a list of tick boxes is given this choice. */
const NONE = 'None of these';

const prose = (lines: readonly string[]): string[] =>
  paragraphsOf(lines.map((line) => line.replace(/^\s*(│|[╌─]+$)/, '').trim())).map(unwrap);

function dedented(lines: readonly string[]): string {
  const margin = Math.min(...lines.filter(Boolean).map(indentOf));
  return lines
    .map((line) => line.slice(margin))
    .join('\n')
    .trim();
}

export function readDialog(view: View): ScreenState | undefined {
  // Outside its full-screen mode it draws a second rule, between a plan and the choices.
  const top = view.lines.findLastIndex(
    (line, index) => TOP.test(line) && view.lines[index + 1]?.trim() !== 'Would you like to proceed?',
  );
  const lines = view.lines.slice(top + 1);
  const hinted = KEY_HINT.test(prose(lines).at(-1) ?? '');
  const heading = lines.find(Boolean)?.trim() ?? '';
  if (hinted && (/^Ask\b/.test(heading) || lines.some((line) => /\d\. (\[ \] )?Type something/.test(line))))
    return question(lines);

  const numbered = numberedRows(lines);
  const rows = numbered.length > 1 ? numbered : plainRows(lines);
  // With neither its rule nor its hint, a list may be the agent's own, seen in the transcript view.
  if (!hinted && (numbered.length < 2 || (top < 0 && view.title !== ''))) return undefined;
  const menu = rows.length > 0 ? menuOf(rows) : undefined;
  if (menu?.labels.some((label) => TICK_BOX.test(label)))
    return tickBoxes(heading, lines.slice(0, rows[0]?.line), menu);
  const dismiss = menu?.labels.find((label) => STOP_AND_WAIT.test(label));
  if (menu && dismiss) {
    const text = endingOf(view.lines.slice(0, top)).complaint?.text ?? menu.labels.join('. ');
    const evidence = 'the menu for a usage limit is on the screen';
    return { activity: 'limit', evidence, complaint: { text, kind: 'limit' }, menu, dismiss };
  }
  const ask = askingOf(heading, lines.slice(0, rows[0]?.line), menu, view.cols);
  return showsAsk(ask, `a ${ask.kind === 'dialog' ? '' : `${ask.kind} `}dialog is on the screen`, menu);
}

function askingOf(heading: string, body: readonly string[], menu: Menu | undefined, cols: number): Asking {
  const said = prose(body);
  const asked = said.at(-1) ?? '';
  const labels = menu?.labels ?? [];
  const aboutPlan =
    /^(Ready to code|Exit plan mode)\?/.test(heading) || labels.some((label) => /^Yes, manually approve/.test(label));
  if (aboutPlan) return planAsk({ format: 'text', text: dedented(fenced(body) ?? body) });
  if (labels[0] === 'Yes' && /Do you want to (?!use this API key)/.test(asked))
    return permission(heading, body, asked, cols);
  const text = said.find((paragraph) => paragraph.endsWith('?')) ?? heading;
  const options = (menu ? labels : keyLabels(asked)).map((label) => ({ label }));
  return { ...dialogAsk(text, options), detail: { format: 'text', text: said.join('\n') } };
}

/** A list to choose several from. Its last row, which has no box, confirms. */
function tickBoxes(heading: string, body: readonly string[], menu: Menu): ScreenState {
  const boxed = menu.labels.filter((label) => TICK_BOX.test(label));
  const plain = (label: string): string => label.replace(TICK_BOX, '').trim();
  const options = [...boxed.map(plain), NONE].map((label) => ({ label }));
  const ask: Asking = {
    ...dialogAsk(heading),
    parts: [{ text: heading, options, multiple: true, freeText: false }],
    detail: { format: 'text', text: prose(body).join('\n') },
  };
  const ticked = boxed.filter((label) => !label.startsWith('[ ]')).map(plain);
  return showsAsk(ask, 'a list of tick boxes is on the screen', { ...menu, labels: menu.labels.map(plain), ticked });
}

/** A dialog with no menu offers the keys that its hint names. */
const keyLabels = (hint: string): string[] => hint.match(/\b(enter|esc) to \w+( back)?/gi) ?? [];

/** Start-up dialogs have a pointer but no numbers. */
function plainRows(lines: readonly string[]): MenuRow[] {
  const pointer = lines.findLastIndex((line) => /^\s+[❯>] +\S/.test(line));
  if (pointer < 0) return [];
  const column = indentOf(lines[pointer] ?? '') + 2;
  const inMenu = (index: number): boolean => index === pointer || indentOf(lines[index] ?? '') >= column;
  let line = pointer;
  while (inMenu(line - 1)) line -= 1;
  const rows = [];
  for (; inMenu(line); line += 1)
    rows.push({ line, text: (lines[line] ?? '').slice(column), more: [], selected: line === pointer });
  return rows;
}

/** What stands between the first and the last dashed rule: a command, a diff or a plan. */
function fenced(lines: readonly string[]): string[] | undefined {
  const first = lines.findIndex((line) => DASHES.test(line));
  const last = lines.findLastIndex((line) => DASHES.test(line));
  return last > first ? lines.slice(first + 1, last) : undefined;
}

function permission(heading: string, body: readonly string[], asked: string, cols: number): Asking {
  const inside = fenced(body);
  const text = dedented(inside ?? body);
  if (!inside || !/^(Bash|PowerShell) command/.test(heading)) {
    const tool = /^(Create|Edit|Overwrite|Write) (file|notebook)/.test(heading) ? { name: 'edit' } : undefined;
    return permissionAsk(asked, { detail: { format: 'text', text }, tool });
  }
  // A wrapped line cannot be told from two commands, and one that nears the edge may have been cut.
  return commandAsk(`Run ${oneLine(text)}?`, text, inside.length === 1 && text.length < cols - 10);
}

/** One page of a question. Several questions, and the page that submits them, are asked one after the other. */
function question(shown: readonly string[]): ScreenState {
  const onLastRow = shown.some((line) => ON_LAST_ROW.test(line));
  // That row has no number, so its pointer is lent to the first row for the list to be found.
  const lines = onLastRow
    ? shown.map((line) => (ON_LAST_ROW.test(line) ? '' : line).replace(/^(\s*) {2}(1\. \[)/, '$1❯ $2'))
    : shown;
  const rows = numberedRows(lines);
  const multiple = rows.some(({ text }) => TICK_BOX.test(text));
  const submits = rows[0]?.text === SUBMIT;
  const options = (submits ? rows : rows.slice(0, -1)).map(({ text, more }) => ({
    label: text.replace(TICK_BOX, ''),
    description: more.join(' ') || undefined,
  }));
  const labels = [...options.map(({ label }) => label), ...(submits ? [] : [OWN_WORDS]), ...(multiple ? [NEXT] : [])];
  const start = lines.findIndex((line) => /^\s*Ask\b/.test(line)) + 1;
  const text = submits ? 'Submit these answers?' : (prose(lines.slice(start, rows[0]?.line)).at(-1) ?? '');
  const ask = questionAsk([{ text, options, multiple, freeText: !submits }]);
  const selected = onLastRow ? labels.length - 1 : menuOf(rows).selected;
  return showsAsk(ask, 'a question is on the screen, with its choices', { labels, selected });
}
