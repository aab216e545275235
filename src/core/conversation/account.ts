import { gist, plainText } from '../../base/text';
import { answerText } from '../question/answers';
import { headline, type Question } from '../question/question';
import type { SessionView } from '../session/session';
import type { TimelineEntry } from '../task/timeline';
import { updated, type KeptEntry } from './entries';
import { inOrder, type ConversationEntry } from './view';

type Entry = ConversationEntry;
type Sessions = ReadonlyMap<string, Pick<SessionView, 'attempt' | 'label' | 'endedAtMs'>>;

/** In one millisecond, the agent's word comes before what Drover made of it. */
const FIRST_ORDER = { agent: 0, timeline: 1e8, questions: 2e8 };
/** A question or its answer is put on the timeline in the change that stores it. */
const SAME_CHANGE_MS = 1000;
/** Enough of a text to know it again, whatever a CLI has put around it. */
const OPENING_CHARS = 60;
const NOTABLE: readonly TimelineEntry['lane'][] = ['retrying', 'limit', 'error', 'background'];

/** What is left of a text however it was typed, pasted or drawn. */
const keyOf = (text: string): string => gist(plainText(text));
const openingOf = (text: string): string => keyOf(text).slice(0, OPENING_CHARS);

/**
 * Makes one account of a task from three: what its agents said, its timeline and its questions. Where two tell the
 * same thing, the fuller one stays. So a task with nothing from its agents is told by its timeline alone.
 */
export class Account {
  readonly #said = new Map<string, { kept: KeptEntry; order: number; entry?: Entry }>();
  readonly #notes = new Map<string, Entry>();
  readonly #sessionsHeard = new Set<string>();
  readonly #gists = new WeakMap<Entry, string>();

  constructor(private readonly mask: (text: string) => string) {}

  hear(entries: readonly KeptEntry[]): void {
    for (const each of entries) {
      const { kept, order = FIRST_ORDER.agent + this.#said.size } = this.#said.get(each.id) ?? {};
      this.#said.set(each.id, { kept: updated(kept, each), order });
      this.#sessionsHeard.add(each.session);
    }
  }

  note(notes: readonly TimelineEntry[]): void {
    for (const note of notes) {
      let id = note.id ?? `${note.kind}-${note.atMs}`;
      while (note.id === undefined && this.#notes.has(id)) id += '+';
      if (!this.#notes.has(id)) this.#notes.set(id, this.#fromNote(note, id));
    }
  }

  /** Oldest first. An entry that has not changed is nearly always the same object as the last time. */
  entries(questions: readonly Question[], sessions: Sessions): Entry[] {
    const said = [...this.#said.values()].map((each) => {
      const session = sessions.get(each.kept.session);
      // A call that was cut off by the end of its session never gets a result.
      const isCutOff = session?.endedAtMs !== undefined && each.kept.kind === 'tool' && each.kept.status === 'running';
      if (isCutOff) Object.assign(each, { kept: { ...each.kept, status: undefined }, entry: undefined });
      return (each.entry ??= fromAgent(each.kept, each.order, session));
    });
    const echoes = echoesOf(questions, this.mask);
    const notes = [...this.#notes.values()].filter((note) => !echoes(note) && !this.#isToldByAgent(note));
    // One that a rule answered at once is told by that decision.
    const asked = questions.flatMap((question, index) =>
      question.answer?.by === 'rule' && question.answer.atMs === question.askedAtMs
        ? []
        : this.#fromQuestion(question, index),
    );
    return this.#withoutRepeats([...said, ...notes, ...asked].sort(inOrder));
  }

  #isToldByAgent({ id, kind, session = '' }: Entry): boolean {
    return this.#said.has(id) || (kind === 'tool' && this.#sessionsHeard.has(session));
  }

  /** A transcript repeats the prompts and answers that Drover sent, and the timeline each turn's final message. */
  #withoutRepeats(entries: readonly Entry[]): Entry[] {
    const opening = (entry: Entry) => this.#gist(entry).slice(0, OPENING_CHARS);
    const typed = new Set<string>();
    let sent: string | undefined;
    let answer: string | undefined;
    let replies: Entry[] = [];

    const isNew = (entry: Entry): boolean => {
      const isAgents = this.#said.has(entry.id);
      if (entry.question?.answer !== undefined) answer = keyOf(entry.question.answer);
      if (entry.kind === 'reply' && isAgents) replies.push(entry);
      else if (entry.kind === 'reply') {
        // Drover takes a commit message out of a final message, so only its first line is sure to be the same.
        const first = openingOf(entry.text.trim().split('\n', 1)[0] ?? '');
        const isTold = replies.findLast((reply) => this.#gist(reply).includes(first)) !== undefined;
        replies = [];
        return !isTold;
      } else if (entry.kind === 'prompt' && isAgents) {
        const isEcho = [sent, answer].some((each) => each !== undefined && this.#gist(entry).includes(each));
        sent = answer = undefined;
        if (!isEcho) typed.add(`${entry.session} ${opening(entry)}`);
        return !isEcho;
      } else if (entry.kind === 'prompt' && entry.session === undefined) {
        const isAnswer = answer === this.#gist(entry);
        [sent, answer] = [opening(entry), undefined];
        return !isAnswer;
      }
      return true;
    };
    const isTypedTwice = (entry: Entry) =>
      entry.kind === 'prompt' && !this.#said.has(entry.id) && typed.has(`${entry.session} ${opening(entry)}`);
    return entries.filter(isNew).filter((entry) => !isTypedTwice(entry));
  }

  #gist(entry: Entry): string {
    const known = this.#gists.get(entry) ?? keyOf(entry.text);
    this.#gists.set(entry, known);
    return known;
  }

  #fromNote({ kind, lane, atMs, attempt, session, ...note }: TimelineEntry, id: string): Entry {
    const [text, detail] = [this.mask(note.text), note.detail && this.mask(note.detail)];
    const stamp = { id, atMs, order: FIRST_ORDER.timeline + this.#notes.size, attempt: Math.max(1, attempt), session };
    if (kind === 'message' || kind === 'prompt')
      return { ...stamp, kind: kind === 'message' ? 'reply' : kind, text: detail ?? text };
    const isRoutine =
      kind === 'activity' ? !NOTABLE.includes(lane) : kind === 'state' && (text === 'Running' || lane === 'waiting');
    return {
      ...stamp,
      kind,
      text,
      ...(detail && !text.includes(detail.trim()) && { detail }),
      ...(isRoutine && { evidence: true }),
    };
  }

  #fromQuestion(question: Question, index: number): Entry {
    const { id, kind, state, parts, detail, answer, session, attempt } = question;
    const answered = answer && { answer: this.mask(answerText(question)), by: answer.by };
    return {
      ...{ id: `question-${id}`, atMs: question.askedAtMs, order: FIRST_ORDER.questions + index, session },
      attempt: Math.max(1, attempt),
      kind: kind === 'plan' ? 'plan' : 'question',
      text: this.mask(question.text),
      detail: detail && this.mask(detail.text),
      question: { id, kind, state, parts, format: detail?.format, ...answered },
    };
  }
}

function fromAgent(kept: KeptEntry, order: number, session: ReturnType<Sessions['get']>): Entry {
  const stamp = { order, attempt: Math.max(1, session?.attempt ?? 1), agent: session?.label };
  if (kept.kind === 'todos') {
    const done = kept.todos.filter(({ status }) => status === 'completed');
    return { ...kept, ...stamp, text: `${done.length} of ${kept.todos.length} done` };
  }
  if (kept.kind !== 'tool') return { ...kept, ...stamp };
  const { input, text = 'A tool call', ...call } = kept;
  return { ...call, ...stamp, text, detail: input };
}

/** Gives a test for the timeline's own lines about these questions and their answers. */
function echoesOf(questions: readonly Question[], mask: (text: string) => string): (note: Entry) => boolean {
  const times = new Map<string, number[]>();
  const add = (text: string, atMs: number) => {
    const key = openingOf(mask(text));
    if (!times.get(key)?.push(atMs)) times.set(key, [atMs]);
  };
  for (const question of questions) {
    add(headline(question), question.askedAtMs);
    if (question.answer) add(answerText(question), question.answer.atMs);
  }
  return ({ kind, text, atMs }) =>
    (kind === 'question' || kind === 'plan' || kind === 'answer') &&
    (times.get(openingOf(text)) ?? []).some((each) => Math.abs(each - atMs) < SAME_CHANGE_MS);
}
