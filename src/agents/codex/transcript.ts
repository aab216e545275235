import * as z from 'zod';
import { oneLine, parseJson } from '../../base/text';
import type { Part } from '../../core/question/question';
import type { Asking, Known, Signal } from '../cli';
import { fromShown, questionAsk, singleChoice } from '../asks';
import { turnSignals, type RecordedTurn } from '../recorded-turn';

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

const optionSchema = z.object({ label: z.string(), description: z.string().optional() });
const questionsSchema = z.object({
  questions: z.array(z.object({ question: z.string(), options: z.array(optionSchema).default([]) })),
});

interface Turn extends RecordedTurn {
  plan?: string;
  /** The questions that the turn last stopped for, and those that it left open and went on. */
  questions?: readonly Part[];
  leftOpen?: readonly Part[];
}

/** What one of Codex's transcripts has said since `sinceMs`. It is given the records one at a time. */
export class Rollout {
  #turn?: Turn;
  #tools: Signal[] = [];
  #model?: string;
  #contextPercent?: number;
  #total = { input_tokens: 0, output_tokens: 0 };
  readonly #spent = { inputTokens: 0, outputTokens: 0 };

  constructor(
    readonly id: string,
    readonly sinceMs: number,
  ) {}

  add(value: unknown): void {
    const { data } = recordSchema.safeParse(value);
    if (!data) return;
    const { payload } = data;
    const atMs = Date.parse(data.timestamp);
    const isOurs = atMs >= this.sinceMs;
    if (payload.type === 'thread_settings_applied') this.#model = payload.thread_settings.model;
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

  /** The state of things, and the tool calls since the last time. */
  signals(known: Known): Signal[] {
    const turn = this.#turn;
    const percent = this.#contextPercent;
    const ask = known.asking && this.#inFull(known.asking);
    const signals: (Signal | undefined)[] = [
      ...turnSignals(turn, known),
      ...this.#tools.splice(0),
      { type: 'usage', counter: this.id, total: { ...this.#spent, model: this.#model } },
      percent === undefined ? undefined : { type: 'context', percent },
      { type: 'memo', value: turn && turn.atMs >= (known.submittedAtMs ?? 0) ? turn.leftOpen : undefined },
      ask && { type: 'in-full', ask },
    ];
    return signals.filter((signal) => signal !== undefined);
  }

  #count(info: Extract<z.output<typeof payloadSchema>, { info: unknown }>['info'], isOurs: boolean): void {
    const { total_token_usage: total, last_token_usage: last, model_context_window: window } = info;
    if (isOurs) {
      this.#spent.inputTokens += Math.max(0, total.input_tokens - this.#total.input_tokens);
      this.#spent.outputTokens += Math.max(0, total.output_tokens - this.#total.output_tokens);
    }
    this.#total = total;
    if (window) this.#contextPercent = Math.min(100, Math.round((100 * last.total_tokens) / window));
  }

  #note(item: z.output<typeof itemSchema>, turn: Turn): void {
    switch (item.type) {
      case 'UserMessage':
        turn.prompt ??= item.content.map(({ text }) => text).join('');
        turn.leftOpen = undefined;
        return;
      case 'AgentMessage': {
        const asked = item.questions.map(({ title, options }) =>
          singleChoice(
            title,
            options?.map((label) => ({ label })),
          ),
        );
        turn.leftOpen = [...(turn.leftOpen ?? []), ...asked];
        return;
      }
      case 'Plan':
        turn.plan = item.text.trim();
        return;
      case 'CommandExecution':
        this.#tools.push({ type: 'tool', id: item.id, text: `Run ${oneLine(item.command.at(-1) ?? '')}` });
        return;
      case 'FileChange': {
        const files = Object.keys(item.changes);
        this.#tools.push({ type: 'tool', id: item.id, text: `Edit ${oneLine(files.join(', '))}`, edits: files.at(-1) });
        return;
      }
      case 'McpToolCall':
        this.#tools.push({ type: 'tool', id: item.id, text: `${item.server} ${item.tool}` });
    }
  }

  #inFull(asking: Asking): Asking | undefined {
    const { plan, questions = [] } = this.#turn ?? {};
    if (asking.kind === 'plan') return plan ? { ...asking, detail: { format: 'markdown', text: plan } } : undefined;
    const rest = asking.kind === 'question' ? fromShown(questions, asking) : [];
    return rest.length > 0 ? questionAsk(rest) : undefined;
  }
}
