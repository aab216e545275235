import type { Part } from '../../core/question';
import { oneLine } from '../../core/text';
import type { Asking, Complaint, Menu, Sight, View } from '../cli';
import { indentOf, menuOf, numberedRows, type MenuRow } from '../menu';

/** A dialog takes the input box's place, under a rule that starts in the first column. */
const TOP = /^[─▔]{8,}/;
const DASHES = /^\s*╌{8,}/;
const KEY_HINT =
  /\b(esc|enter) to (cancel|confirm|select|submit|continue|exit|go back|close)\b|tab to amend|press enter/i;
const TICK_BOX = /^\[.\] /;
export const OWN_WORDS = 'Type something else';
export const NEXT = 'Next';
/** The one choice in a limit's menu that costs nothing and sets nothing going. */
const STOP_AND_WAIT = /^Stop and wait/;

const prose = (lines: readonly string[]): string =>
  lines
    .map((line) => line.replace(/^\s*│?/, ''))
    .join(' ')
    .replace(/\s+/g, ' ')
    .trim();

const dedented = (lines: readonly string[]): string => {
  const margin = Math.min(...lines.filter(Boolean).map(indentOf));
  return lines
    .map((line) => line.slice(margin))
    .join('\n')
    .trim();
};

const paragraphs = (lines: readonly string[]): string[] =>
  lines
    .join('\n')
    .split(/\n(?:\s*[╌─]*\n)+/)
    .map((text) => prose(text.split('\n')))
    .filter(Boolean);

const single = (text: string, labels: readonly string[]): Part => ({
  text,
  options: labels.map((label) => ({ label })),
  multiple: false,
  freeText: false,
});

export function lookAtDialog(view: View, complaint: () => Complaint | undefined): Sight | undefined {
  const lines = view.lines.slice(
    view.lines.findLastIndex((line) => TOP.test(line)) + 1,
    view.lines.findLastIndex(Boolean) + 1,
  );
  const hinted = KEY_HINT.test(paragraphs(lines).at(-1) ?? '');
  const numbered = numberedRows(lines.map((line) => line.replace(/^(\s*)❯(\s+(Next|Submit))$/, '$1 $2')));
  const heading = lines.find(Boolean)?.trim() ?? '';
  if (hinted && (/^(Ask\b|←? *[☐☒])/.test(heading) || lines.some((line) => /\d\. (\[ \] )?Type something/.test(line))))
    return question(lines);

  const rows = numbered.length > 1 ? numbered : plainRows(lines);
  const [first] = rows;
  if (!first || !(hinted || numbered.length > 1)) {
    if (!hinted) return undefined;
    const detail = { format: 'text', text: dedented(lines) } as const;
    const text = `${heading} (answer in the terminal)`;
    return {
      activity: 'dialog',
      evidence: 'a dialog is on the screen',
      ask: { kind: 'dialog', text, detail, parts: [] },
    };
  }
  const menu = menuOf(rows);
  const body = lines.slice(0, first.line);
  const asked = paragraphs(body).at(-1) ?? '';
  const sight = (ask: Asking, evidence: string): Sight => ({ activity: ask.kind, evidence, ask, menu });

  const dismiss = menu.labels.find((label) => STOP_AND_WAIT.test(label));
  if (dismiss) {
    const said = { text: menu.labels.join('. '), ...complaint(), kind: 'limit' } as const;
    return {
      activity: 'limit',
      evidence: 'the menu for a usage limit is on the screen',
      complaint: said,
      menu,
      dismiss,
    };
  }
  if (
    /^(Ready to code|Exit plan mode)\?/.test(heading) ||
    (/Would you like to proceed\?$/.test(asked) &&
      menu.labels.some((label) => /approve edits|accept edits/.test(label)))
  ) {
    const detail = { format: 'text', text: dedented(fenced(body) ?? body) } as const;
    return sight(
      { kind: 'plan', text: 'Go ahead with this plan?', detail, parts: [] },
      'a plan is on the screen, with its menu',
    );
  }
  if (
    numbered.length > 1 &&
    /^Yes\b/.test(first.text) &&
    (/Do you want to|Would you like to/.test(asked) || /tab to amend/.test(prose(lines)))
  )
    return sight(permission(heading, body, asked, view.cols), 'a permission dialog is on the screen');
  const detail = { format: 'text', text: paragraphs(body).join('\n') } as const;
  const text = paragraphs(body).find((paragraph) => paragraph.endsWith('?')) ?? heading;
  return sight({ kind: 'dialog', text, detail, parts: [single(text, menu.labels)] }, 'a dialog is on the screen');
}

/** Start-up dialogs have a pointer but no numbers. */
function plainRows(lines: readonly string[]): MenuRow[] {
  const pointer = lines.findLastIndex((line) => /^\s+❯ \S/.test(line));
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
    const name = /^(Create|Edit|Overwrite|Write) (file|notebook)/.test(heading) ? 'edit' : heading;
    return { kind: 'permission', text: asked, detail: { format: 'text', text }, parts: [], tool: { name } };
  }
  // A wrapped line cannot be told from two commands, and a long one may have been cut.
  const whole = inside.length === 1 && text.length < cols - 10;
  const tool = { name: 'shell', subject: whole ? text : undefined };
  return { kind: 'permission', text: `Run ${oneLine(text)}?`, detail: { format: 'command', text }, parts: [], tool };
}

/** One page of a question. Several questions, and the page that submits them, are asked one after the other. */
function question(all: readonly string[]): Sight {
  const onNext = all.some((line) => /^\s*❯\s+(Next|Submit)$/.test(line));
  // With the pointer on the unnumbered last row, it is lent to the first so that the list is still found.
  const lines = onNext ? all.map((line) => line.replace('❯', ' ').replace(/^(\s*) {2}(1\. )/, '$1❯ $2')) : all;
  const rows = numberedRows(lines);
  const multiple = rows.some(({ text }) => TICK_BOX.test(text));
  const summary = rows[0]?.text === 'Submit answers';
  const options = rows.map(({ text, more }) => ({
    label: text.replace(TICK_BOX, ''),
    description: more.join(' ') || undefined,
  }));
  const offered = summary ? options : options.slice(0, -1);
  const labels = [...offered.map(({ label }) => label), ...(summary ? [] : [OWN_WORDS]), ...(multiple ? [NEXT] : [])];
  const menu: Menu = { labels, selected: onNext ? labels.length - 1 : menuOf(rows).selected };
  const start = lines.findIndex((line) => /^\s*Ask\b/.test(line)) + 1;
  const text = summary ? 'Submit these answers?' : prose(lines.slice(start, rows[0]?.line));
  const ask = { kind: 'question', text, parts: [{ text, options: offered, multiple, freeText: !summary }] } as const;
  return { activity: 'question', evidence: 'a question is on the screen, with its choices', ask, menu };
}
