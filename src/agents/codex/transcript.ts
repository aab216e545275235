import { join } from 'node:path';
import * as z from 'zod';
import { oneLine, parseJson } from '../../base/text';
import { DAY_MS } from '../../base/time';
import type { Part } from '../../core/question/question';
import type { Files, Place } from '../../engine/ports/executor';
import { fromShown, questionAsk, singleChoice, toolQuestionSchema, type Asking } from '../asks';
import type { Known, Origin, Signal, TranscriptReader } from '../cli';
import { namesIn } from '../program';
import { JsonLines, Tally, turnSignals, type RecordedTurn } from '../transcript';
import { entriesOf } from './entries';

const tokens = z.object({ input_tokens: z.number(), output_tokens: z.number(), total_tokens: z.number() });

const itemSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('UserMessage'), content: z.array(z.object({ text: z.string().default('') })) }),
  z.object({
    type: z.literal('AgentMessage'),
    questions: z.array(z.object({ title: z.string(), options: z.array(z.string()).nullish() })),
  }),
  z.object({ type: z.literal('Plan'), text: z.string() }),
  z.object({ type: z.literal('CommandExecution'), id: z.string(), command: z.array(z.string()) }),
  z.object({ type: z.literal('FileChange'), id: z.string(), changes: z.record(z.string(), z.unknown()) }),
  z.object({ type: z.literal('McpToolCall'), id: z.string(), server: z.string(), tool: z.string() }),
]);

const payloadSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('task_started'), turn_id: z.string() }),
  z.object({ type: z.literal('thread_settings_applied'), thread_settings: z.object({ model: z.string() }) }),
  z.object({ type: z.literal('item_completed'), item: itemSchema }),
  z.object({ type: z.literal('function_call'), name: z.literal('request_user_input'), arguments: z.string() }),
  z.object({
    type: z.literal('token_count'),
    info: z.object({ total_token_usage: tokens, last_token_usage: tokens, model_context_window: z.number().nullish() }),
  }),
  z.object({
    type: z.literal('task_complete'),
    last_agent_message: z.string().nullish(),
    error: z.object({ message: z.string() }).nullish(),
  }),
]);
const recordSchema = z.object({ timestamp: z.string(), payload: payloadSchema });

const questionsSchema = z.object({ questions: z.array(toolQuestionSchema) });

interface CodexTurn extends RecordedTurn {
  plan?: string;
  /** The questions that the turn last stopped for, and those that it left open and went on. */
  questions?: readonly Part[];
  leftOpen?: readonly Part[];
}

/** What one of Codex's transcripts has said since `sinceMs`. */
class Transcript {
  #turn?: CodexTurn;
  #total = { input_tokens: 0, output_tokens: 0 };
  readonly #tally: Tally;

  constructor(
    readonly id: string,
    private readonly lines: JsonLines,
    private readonly sinceMs: number,
  ) {
    this.#tally = new Tally(id);
  }

  async read(known: Known): Promise<Signal[]> {
    await this.#catchUp();
    const turn = this.#turn;
    const ask = known.asking && this.#inFull(known.asking);
    return [
      { type: 'conversation', id: this.id, transcript: this.lines.path },
      ...turnSignals(turn, known),
      ...this.#tally.signals(),
      { type: 'memo', value: turn && turn.atMs >= (known.submittedAtMs ?? 0) ? turn.leftOpen : undefined },
      ...(ask ? [{ type: 'in-full', ask } as const] : []),
    ];
  }

  /** For a transcript that the session has left: what it got since it was last read. */
  async lastEntries(): Promise<Signal[]> {
    await this.#catchUp();
    return this.#tally.newEntries();
  }

  async #catchUp(): Promise<void> {
    for await (const record of this.lines.added()) {
      this.#add(record);
      this.#tally.entries.push(...entriesOf(record));
    }
  }

  #add(value: unknown): void {
    const { data } = recordSchema.safeParse(value);
    if (!data) return;
    const { payload } = data;
    const atMs = Date.parse(data.timestamp);
    const isOurs = atMs >= this.sinceMs;
    if (payload.type === 'thread_settings_applied') this.#tally.model = payload.thread_settings.model;
    if (payload.type === 'token_count') this.#count(payload.info, isOurs);
    if (payload.type === 'task_started' && isOurs) this.#turn = { id: payload.turn_id, atMs };
    const turn = this.#turn;
    if (!turn) return;
    if (payload.type === 'item_completed') this.#note(payload.item, turn);
    if (payload.type === 'function_call')
      turn.questions = questionsSchema
        .safeParse(parseJson(payload.arguments))
        .data?.questions.map(({ question, options }) => singleChoice(question, options));
    if (payload.type === 'task_complete' && payload.last_agent_message)
      turn.outcome = { atMs, signal: { type: 'message', text: payload.last_agent_message } };
    if (payload.type === 'task_complete' && payload.error)
      turn.outcome = { atMs, signal: { type: 'complaint', complaint: { text: payload.error.message } } };
  }

  #count(info: Extract<z.output<typeof payloadSchema>, { info: unknown }>['info'], isOurs: boolean): void {
    const { total_token_usage: total, last_token_usage: last, model_context_window: window } = info;
    if (isOurs) {
      this.#tally.spent.inputTokens += Math.max(0, total.input_tokens - this.#total.input_tokens);
      this.#tally.spent.outputTokens += Math.max(0, total.output_tokens - this.#total.output_tokens);
    }
    this.#total = total;
    if (window) this.#tally.measureContext(last.total_tokens, window);
  }

  #note(item: z.output<typeof itemSchema>, turn: CodexTurn): void {
    const { tools } = this.#tally;
    switch (item.type) {
      case 'UserMessage':
        turn.prompt ??= item.content.map(({ text }) => text).join('');
        turn.leftOpen = undefined;
        return;
      case 'AgentMessage': {
        const optionOf = (label: string) => ({ label });
        const asked = item.questions.map(({ title, options }) => singleChoice(title, options?.map(optionOf)));
        turn.leftOpen = [...(turn.leftOpen ?? []), ...asked];
        return;
      }
      case 'Plan':
        turn.plan = item.text.trim();
        return;
      case 'CommandExecution':
        tools.push({ type: 'tool', id: item.id, text: `Run ${oneLine(item.command.at(-1) ?? '')}` });
        return;
      case 'FileChange': {
        const files = Object.keys(item.changes);
        tools.push({ type: 'tool', id: item.id, text: `Edit ${oneLine(files.join(', '))}`, edits: files.at(-1) });
        return;
      }
      case 'McpToolCall':
        tools.push({ type: 'tool', id: item.id, text: `${item.server} ${item.tool}` });
    }
  }

  #inFull(asking: Asking): Asking | undefined {
    const { plan, questions = [] } = this.#turn ?? {};
    if (asking.kind === 'plan') return plan ? { ...asking, detail: { format: 'markdown', text: plan } } : undefined;
    const rest = asking.kind === 'question' ? fromShown(questions, asking) : [];
    return rest.length > 0 ? questionAsk(rest) : undefined;
  }
}

/** The title cuts the id short, but leaves its time and 42 random bits. */
const THREAD_ID = /\b[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4,12}/;

/** An id starts with its time, and its transcript is filed under that date. Codex's time zone may differ from ours. */
async function find(files: Files, { facts: { home = '' }, atMs }: Origin, id: string): Promise<Transcript | undefined> {
  const createdAtMs = parseInt(id.replace('-', '').slice(0, 12), 16);
  for (const offsetMs of [0, -DAY_MS, DAY_MS]) {
    const folder = join(home, 'sessions', ...new Date(createdAtMs + offsetMs).toISOString().slice(0, 10).split('-'));
    const name = (await namesIn(files, folder)).find((file) => file.includes(id) && file.endsWith('.jsonl'));
    if (name)
      return new Transcript(name.slice(name.indexOf(id)).slice(0, 36), new JsonLines(files, join(folder, name)), atMs);
  }
  return undefined;
}

/** Follows the transcript of whichever conversation the title names. Codex writes none until the first prompt. */
export function transcriptReader(origin: Origin, { files }: Place): TranscriptReader {
  let current: Transcript | undefined;
  return async (known) => {
    const id = THREAD_ID.exec(known.title ?? '')?.[0] ?? known.conversation;
    if (!id) return [];
    if (current?.id.startsWith(id)) return current.read(known);
    const left = (await current?.lastEntries()) ?? [];
    current = await find(files, origin, id);
    return [...left, ...((await current?.read(known)) ?? [])];
  };
}
