import { answerWords, type ConversationEntry } from '../../../core/conversation/view';

const haystacks = new WeakMap<ConversationEntry, string>();

/** All the text of an entry, folded or not. Markdown counts both as it was written and as it is drawn. */
function haystackOf(entry: ConversationEntry): string {
  const { kind, text, detail, output, edits = [], todos = [], question } = entry;
  const isMarkdown = kind === 'reply' || kind === 'thought' || kind === 'plan';
  const options = question?.state === 'open' ? question.parts.flatMap((part) => part.options) : [];
  return [
    ...[text, detail, output, question && answerWords(question)],
    isMarkdown ? `${text}\n${detail ?? ''}`.replace(/[*`]/g, '') : undefined,
    ...edits.flatMap(({ path, diff }) => [path, diff]),
    ...todos.map((todo) => todo.text),
    ...options.map(({ label }) => label),
  ]
    .join('\n')
    .toLowerCase();
}

/** The entries that hold a text, in any case. */
export function entriesWith(text: string, entries: readonly ConversationEntry[]): ConversationEntry[] {
  const wanted = text.toLowerCase();
  if (wanted.trim() === '') return [];
  return entries.filter((entry) => {
    const haystack = haystacks.get(entry) ?? haystackOf(entry);
    haystacks.set(entry, haystack);
    return haystack.includes(wanted);
  });
}

/** One letter is all over a page, and marking more of it would only slow the typing of the next. */
const MOST_MARKS = 200;

/** Where a text is in an element, even across its links and emphasis. */
function rangesIn(element: Element, pattern: RegExp): Range[] {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes: { node: Node; at: number }[] = [];
  let whole = '';
  while (walker.nextNode()) {
    nodes.push({ node: walker.currentNode, at: whole.length });
    whole += walker.currentNode.textContent ?? '';
  }
  return [...whole.matchAll(pattern)].slice(0, MOST_MARKS).flatMap(({ 0: { length }, index }) => {
    const first = nodes.findLast(({ at }) => at <= index);
    const last = nodes.findLast(({ at }) => at < index + length);
    if (!first || !last) return [];
    const range = new Range();
    range.setStart(first.node, index - first.at);
    range.setEnd(last.node, index + length - last.at);
    return range;
  });
}

/** Colours a text in the entries that have it, with no change to the page. Gives its first place in the current one. */
export function mark(pane: HTMLElement, text: string, ids: ReadonlySet<string>): Range | undefined {
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'gi');
  const [others, current]: [Range[], Range[]] = [[], []];
  for (const row of pane.querySelectorAll<HTMLElement>('.entry')) {
    const body = ids.has(row.dataset.id ?? '') ? row.children[1] : undefined;
    if (body) (row.ariaCurrent ? current : others).push(...rangesIn(body, pattern));
  }
  CSS.highlights.set('match', new Highlight(...others));
  CSS.highlights.set('current-match', new Highlight(...current));
  return current[0];
}
