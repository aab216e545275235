import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { count, oneLine, plainText } from '../../base/text';
import {
  answerWords,
  ConversationCopy,
  type ConversationEntry,
  type ConversationNews,
} from '../../core/conversation/view';
import { jsonOption, taskArgument, wholeNumber, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { interrupted } from '../exit';
import { flushed, indented, print, printJson, printJsonLine, printTable, tell, write, type Colour } from '../output';
import { taskRow } from '../wording';

interface Options extends JsonOption {
  readonly follow?: boolean;
  readonly full?: boolean;
  readonly evidence?: boolean;
}

/** Lets a streamed reply arrive in words, not in letters. */
const FOLLOW_PAUSE_MS = 100;
const FOLDED_LINES = { output: 4, diff: 12 };
const TODO_MARKS = { pending: '[ ]', in_progress: '[>]', completed: '[x]' };
const COLOURS: Partial<Record<ConversationEntry['kind'], Colour>> = {
  prompt: 'cyan',
  reply: 'green',
  question: 'yellow',
  plan: 'yellow',
  warning: 'yellow',
  notice: 'yellow',
};

const isSpeech = ({ kind }: ConversationEntry): boolean => kind === 'prompt' || kind === 'reply' || kind === 'thought';

/** Prints entries as they come. One that changes gets only what is new, since printed text cannot be taken back. */
class Printer {
  readonly #printed = new Map<string, ConversationEntry>();
  #last?: ConversationEntry;
  /** The last line is that of words which may go on. */
  #isLineOpen = false;

  constructor(private readonly full: boolean) {}

  show(entry: ConversationEntry, removed: readonly string[]): void {
    const before = this.#printed.get(entry.id);
    this.#printed.set(entry.id, entry);
    if (before) return this.#showChange(before, entry);
    // A final message can be known before its transcript has it.
    const standsIn = (id: string) => entry.text.includes(this.#printed.get(id)?.text.split('\n', 1)[0] ?? '\0');
    if (isSpeech(entry) && removed.some(standsIn)) return;
    this.#heading(entry);
    if (isSpeech(entry)) return this.#words(`  ${entry.text}`);
    if (entry.detail)
      this.#block(entry.detail, entry.question || entry.kind === 'plan' ? Infinity : FOLDED_LINES.output);
    for (const { status, text } of entry.todos ?? []) print(`  ${TODO_MARKS[status]} ${text}`);
    if (entry.question?.state === 'open') print([`  Answer with: drover answer ${entry.question.id} TEXT`, 'dim']);
    for (const { label } of entry.question?.parts.flatMap(({ options }) => options) ?? [])
      if (entry.question?.state === 'open') print(`  - ${oneLine(label, 500)}`);
    this.#outcome(entry);
  }

  endLine(): void {
    if (this.#isLineOpen) write('\n');
    this.#isLineOpen = false;
  }

  #showChange(before: ConversationEntry, entry: ConversationEntry): void {
    const isLast = this.#last?.id === entry.id;
    if (isSpeech(entry)) {
      const goesOn = entry.text.startsWith(before.text);
      if (entry.text === before.text) return;
      if (isLast && goesOn && this.#isLineOpen) return this.#words(entry.text.slice(before.text.length));
      this.#heading(entry);
      return this.#words(`  ${entry.text.slice(goesOn ? before.text.length : 0).trimStart()}`);
    }
    if (entry.todos && JSON.stringify(entry.todos) !== JSON.stringify(before.todos)) {
      this.#printed.delete(entry.id);
      return this.show(entry, []);
    }
    const hasEnded = entry.status !== before.status && (entry.status === 'done' || entry.status === 'failed');
    if (!hasEnded && entry.question?.state === before.question?.state) return;
    if (!isLast) this.#heading(entry);
    this.#outcome(entry);
  }

  #heading(entry: ConversationEntry): void {
    const { kind, agent, atMs, attempt, text } = entry;
    this.endLine();
    if (this.#last && attempt > this.#last.attempt) print([`==> Attempt ${attempt} <==`, 'bold']);
    const who = kind === 'reply' ? (agent ?? 'agent') : kind;
    const line = isSpeech(entry) ? '' : `  ${oneLine(text, 2000)}`;
    print([new Date(atMs).toLocaleString('sv'), 'dim'], '  ', [who, COLOURS[kind] ?? 'bold'], line);
    this.#last = { ...entry, attempt: Math.max(attempt, this.#last?.attempt ?? 0) };
  }

  #outcome({ status, output, edits = [], question }: ConversationEntry): void {
    const answer = question && answerWords(question);
    if (answer) print([indented(`→ ${answer}`), 'cyan']);
    if (status === 'running') return;
    if (status === 'failed') print(['  It failed, or was refused or stopped.', 'red']);
    for (const { path, diff } of edits) {
      if (edits.length > 1) print([`  ${path}`, 'bold']);
      this.#block(diff, FOLDED_LINES.diff);
    }
    if (output?.trim()) this.#block(output, FOLDED_LINES.output);
  }

  #words(text: string): void {
    write(plainText(text).replace(/\n/g, '\n  '));
    this.#isLineOpen = true;
  }

  #block(text: string, most: number): void {
    const lines = text.trimEnd().split('\n');
    const shown = this.full || lines.length <= most + 1 ? lines : lines.slice(0, most);
    print(indented(shown.join('\n')));
    if (shown !== lines) print([`  … ${count(lines.length - most, 'more line')}, which --full shows`, 'dim']);
  }
}

/** All that is new since `after`, as one answer, oldest first. */
async function newsSince(api: Api, task: string, after?: string): Promise<ConversationNews> {
  const copy = new ConversationCopy();
  const removed: string[] = [];
  for (let cursor = after; ;) {
    const news = await api.conversation({ task, after: cursor, wait: true }, interrupted);
    copy.take(news);
    removed.push(...news.removed);
    if (!news.more) return { ...news, entries: copy.entries(), removed };
    cursor = news.cursor;
  }
}

const conversation = (task: string, { json, follow, full = false, evidence }: Options) =>
  withApi(async (api) => {
    const printer = new Printer(full);
    const asJson = new Map<string, string>();
    let told = new Set<string>();
    if (follow) await tellIfStalled(api, await api.list({ ids: [task], rescan: false }));

    for (let news = await newsSince(api, task); ; news = await newsSince(api, task, news.cursor)) {
      const entries = news.entries.filter((entry) => evidence ?? !entry.evidence);
      const waiting = news.waiting.map(({ id, text }) => ({ id, kind: 'waiting', text }));
      if (json && !follow) return printJson([...entries, ...waiting]);
      const before = told;
      told = new Set(waiting.map(({ id }) => id));
      if (json) {
        const gone = [...news.removed, ...before].filter((id) => !told.has(id) && asJson.delete(id));
        for (const id of gone) printJsonLine({ id, removed: true });
        for (const entry of [...entries, ...waiting]) {
          // After a hand-over everything comes again.
          const now = JSON.stringify({ ...entry, order: undefined });
          if (asJson.get(entry.id) !== now) printJsonLine(entry);
          asJson.set(entry.id, now);
        }
      } else {
        for (const entry of entries) printer.show(entry, news.removed);
        for (const [index, { id, text }] of waiting.entries()) {
          if (before.has(id)) continue;
          printer.endLine();
          print([`Waiting to be sent (${index + 1})`, 'cyan'], `\n${indented(text)}`);
        }
      }
      if (!follow || !news.active) return printer.endLine();
      await Promise.all([flushed(), sleep(FOLLOW_PAUSE_MS)]);
    }
  });

const withdraw = (task: string, number: number | undefined, { json }: JsonOption) =>
  withApi(async (api) => {
    const { waiting } = await api.conversation({ task });
    const followUp = waiting.at(number === undefined ? -1 : number - 1);
    if (!followUp) throw new DroverError('follow_up_gone', `It has ${count(waiting.length, 'follow-up')} waiting.`);
    const now = await api.withdraw({ task, followUp: followUp.id });
    tell(`Withdrew: ${oneLine(followUp.text, 200)}`);
    if (json) printJson(now);
    else printTable([taskRow(now)]);
  });

export function addConversationCommand(program: Command): void {
  program
    .command('conversation')
    .description("print what was said and done in a task: prompts, replies, tool calls and Drover's decisions")
    .addArgument(taskArgument())
    .option('--follow', 'go on printing until the task stops')
    .option('--full', 'print outputs and diffs whole')
    .option('--evidence', 'also print what the detector saw')
    .addOption(jsonOption('print a JSON array, or with --follow a line for each new or changed entry'))
    .action(conversation);
}

export function addWithdrawCommand(program: Command): void {
  program
    .command('withdraw')
    .description('take back a follow-up that is still waiting')
    .addArgument(taskArgument())
    .argument('[number]', 'which one, as `drover conversation` numbers them (default: the last)', wholeNumber)
    .addOption(jsonOption('print the task as JSON'))
    .action(withdraw);
}
