import { z } from 'zod';
import type { Part } from '../../core/question';
import { oneLine } from '../../core/text';
import type { Asking, Signal } from '../cli';
import { parseJson } from '../json-lines';
import { fromShown, questionAsk } from '../questions';

const tokens = z.object({ input_tokens: z.number(), output_tokens: z.number(), total_tokens: z.number() });

const itemSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('UserMessage'), content: z.array(z.object({ text: z.string().default('') })) }),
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

interface Turn {
  readonly id: string;
  prompt?: string;
  plan?: string;
  questions?: readonly Part[];
  outcome?: Signal;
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
    const isOurs = Date.parse(data.timestamp) >= this.sinceMs;
    if (payload.type === 'thread_settings_applied') this.#model = payload.thread_settings.model;
    if (payload.type === 'token_count') this.#count(payload.info, isOurs);
    if (payload.type === 'task_started' && isOurs) this.#turn = { id: payload.turn_id };
    const turn = this.#turn;
    if (!turn) return;
    if (payload.type === 'item_completed') this.#note(payload.item, turn);
    if (payload.type === 'function_call')
      turn.questions = questionsSchema
        .safeParse(parseJson(payload.arguments))
        .data?.questions.map(({ question, options }) => ({ text: question, options, multiple: false, freeText: true }));
    if (payload.type === 'task_complete' && payload.last_agent_message)
      turn.outcome = { type: 'message', text: payload.last_agent_message };
    if (payload.type === 'task_complete' && payload.error)
      turn.outcome = { type: 'complaint', complaint: { text: payload.error.message } };
  }

  /** The state of things, and the tool calls since the last time. */
  signals(asking?: Asking): Signal[] {
    const turn = this.#turn;
    const percent = this.#contextPercent;
    const ask = asking && this.#inFull(asking);
    const signals: (Signal | undefined)[] = [
      turn?.prompt === undefined ? undefined : { type: 'turn-began', id: turn.id, prompt: turn.prompt },
      ...this.#tools.splice(0),
      { type: 'usage', counter: this.id, total: { ...this.#spent, model: this.#model } },
      percent === undefined ? undefined : { type: 'context', percent },
      turn?.outcome,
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
        return;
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
