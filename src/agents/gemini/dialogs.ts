import { commandAsk, dialogAsk, permissionAsk, planAsk, questionAsk, type Asking } from '../asks';
import { showsAsk, type ScreenState, type View } from '../screen/screen';
import { menuOf, numberedRows, paragraphsOf, unwrap, type MenuRow } from '../screen/screen-text';

export const ALLOW_ONCE = /^Allow once/;
export const ACCEPT_PLAN = /^Yes, automatically/;
const LIMIT = /^(Usage limit reached|You have exhausted)/;
const FAILURE = /^(We are currently experiencing high demand|Model "|It seems like you don't have access)/;
/** An answer covers one task's folder. The trust in a repository is passed on to all of its tasks. */
const TRUST_ADVICE =
  'Gemini CLI asks this for every task, until you run gemini once in the repository itself and trust that folder.';
/** Rows that Gemini CLI adds to the agent's options. */
const ADDED_ROW = /^(All of the above|Enter a custom value|Done)\b/;

/** With `ui.useAlternateBuffer`, a conversation that is longer than the screen has a scroll bar in the last column. */
export const withoutScrollBar = ({ lines, cols }: View): string[] =>
  lines.map((line) => (line.length >= cols / 2 && /([█▄▀])(?<!\1\1)$/.test(line) ? line.slice(0, -1).trimEnd() : line));

/** The lines inside the box that ends the screen, less its borders. Its top may have scrolled away. */
export function boxOf(lines: readonly string[]): string[] {
  const bottom = lines.findLastIndex((line) => /^ ?╰/.test(line));
  if (bottom < 0 || lines.slice(bottom + 1).some((line) => /^([✦▄─]| ?[>│╭])/.test(line))) return [];
  const top = lines.findLastIndex((line, index) => index < bottom && !/^ ?│/.test(line));
  return lines.slice(top + 1, bottom).map((line) => line.replace(/^ ?│ ?|\s*│$/g, ''));
}

function permission(above: readonly string[]): Asking {
  const inner = above.filter((line) => line.startsWith('│')).map((line) => line.replace(/^│ ?|\s*│$/g, ''));
  const outer = above.filter((line) => !/^[╭│╰]/.test(line));
  const [, tool, subject = ''] = /^\? (\S+)\s+(.*)/.exec(outer[0] ?? '') ?? [];
  const text = inner.join('\n');
  if (tool === 'Shell' || outer.some((line) => /^Allow execution of:? (\[|')/.test(line)))
    return commandAsk('Run this command?', text, false);
  const detail = { format: 'text', text } as const;
  if (outer.includes('Apply this change?'))
    return permissionAsk(`Apply this change? ${subject}`.trim(), { detail, tool: { name: 'edit' } });
  return permissionAsk(paragraphsOf(outer).map(unwrap).join('\n').replace(/^\? /, ''), text ? { detail } : {});
}

function plan(above: readonly string[]): Asking {
  const text = above
    .filter((line) => !line.startsWith('Ready to start implementation'))
    .join('\n')
    .trim();
  return planAsk({ format: 'markdown', text }, 'Implement this plan?');
}

function question(box: readonly string[], shown: readonly MenuRow[]): Asking {
  const field = box.findLastIndex((line) => line.startsWith('>'));
  // With the pointer on "Done", which has no number, there are no rows to go by.
  const hint = box.findIndex((line) => line.includes('(Select all that apply)'));
  const above = box.slice(0, hint >= 0 ? hint + 1 : (shown[0]?.line ?? field));
  const multiple = hint >= 0;
  const text = unwrap(
    above.filter((line) => !/^(Answer Questions$|← |\(Select all|▲)|≡ Review|^(Review )?→$/.test(line)),
  );
  // The last row of a single choice takes the user's own words, and shows them once they are typed.
  const rows = multiple ? shown : shown.slice(0, -1);
  const options = rows
    .map(({ text: label, more }) => ({ label: label.replace(/^\[.\] /, ''), description: unwrap(more) || undefined }))
    .filter(({ label }) => !ADDED_ROW.test(label));
  return questionAsk([{ text, options, multiple, freeText: true }]);
}

/** What a box that has taken the input's place is asking. */
export function readDialog(lines: readonly string[]): ScreenState | undefined {
  const box = boxOf(lines);
  const rows = numberedRows(box);
  const last = rows.at(-1);
  const menu = last && menuOf(rows);
  const above = box.slice(0, rows[0]?.line);
  const footer = unwrap(box.slice(last ? last.line + 1 + last.more.length : -3));

  if (menu && footer.includes('to edit plan')) return showsAsk(plan(above), 'it offers to implement a plan', menu);
  if (box[0] === 'Answer Questions' && footer.includes('Esc to cancel'))
    return showsAsk(question(box, rows), 'a question is on the screen', menu);
  if (menu?.labels.some((label) => ALLOW_ONCE.test(label)))
    return showsAsk(permission(above), 'a request for approval is on the screen', menu);

  const words = paragraphsOf(above.filter((line) => !/^\s*[╭│╰]/.test(line)));
  const text = words
    .map(unwrap)
    .join('\n')
    .replace(/^[?>] /, '');
  if (menu && (LIMIT.test(text) || FAILURE.test(text))) {
    const kind = LIMIT.test(text) ? 'limit' : 'api';
    const complaint = { text: text.replace(/ \/(stats|model) .*/s, ''), kind } as const;
    return {
      activity: kind === 'limit' ? 'limit' : 'error',
      evidence: 'a dialog says that the request failed',
      complaint,
      menu,
      dismiss: menu.labels.find((label) => label.startsWith('Stop')),
    };
  }
  // A finished tool is boxed too, but names no keys. The text of an inner box is left out: it may be an API key.
  if (!menu && (/^[✓x?o⊷-] /.test(box[0] ?? '') || !/\b(Enter|Esc) to /i.test(footer))) return undefined;
  const options = menu?.labels.map((label) => ({ label }));
  const advice = !menu ? 'Answer this in the terminal.' : text.startsWith('Do you trust') ? TRUST_ADVICE : '';
  return showsAsk(dialogAsk(`${text}\n${advice}`.trim(), options), 'a dialog is on the screen', menu);
}
