import * as z from 'zod';
import type { Known, Signal } from '../cli';
import { JsonLines } from '../transcript';
import { turnSignals, type RecordedTurn } from '../recorded-turn';
import { callSchema, toolSignal, type Call } from './tools';
import { HALTED } from './conversation';

/** The transcript does not say how large the context may grow. These are the limits that Gemini CLI itself goes by. */
const contextWindow = (model: string): number => (model.startsWith('gemma') ? 256_000 : 1_048_576);

const headerSchema = z.object({ sessionId: z.string(), startTime: z.string(), kind: z.string().default('main') });

const stamped = { id: z.string(), timestamp: z.string() };
const messageSchema = z.discriminatedUnion('type', [
  z.object({ ...stamped, type: z.literal('user'), content: z.array(z.object({ text: z.string() })) }),
  z.object({ ...stamped, type: z.enum(['error', 'info']), content: z.string() }),
  z.object({
    ...stamped,
    type: z.literal('gemini'),
    content: z.string(),
    model: z.string().default(''),
    tokens: z.object({ input: z.number(), output: z.number(), thoughts: z.number().default(0) }).nullish(),
    toolCalls: z.array(callSchema).default([]),
  }),
]);
type Message = z.output<typeof messageSchema>;

/** A compaction writes the history that it keeps again, under new ids, between these two records. */
const rewriteStart = z.object({ $set: z.strictObject({ sessionId: z.string() }) });
const rewriteEnd = z.object({ $set: z.object({ lastUpdated: z.string() }) });

/** What one of Gemini CLI's transcripts has said since `sinceMs`. A message is written again each time it grows. */
export class Chat {
  header?: z.output<typeof headerSchema>;
  turn?: RecordedTurn;
  /** The calls that have yet to run. */
  waiting: readonly Call[] = [];

  readonly #lines: JsonLines;
  readonly #spent = { inputTokens: 0, outputTokens: 0 };
  #counted?: string;
  #tools: Signal[] = [];
  #model?: string;
  #contextPercent?: number;
  #rewriting = false;

  constructor(
    readonly path: string,
    private readonly cwd: string,
    private readonly sinceMs: number,
  ) {
    this.#lines = new JsonLines(path);
  }

  async catchUp(): Promise<void> {
    for await (const record of this.#lines.added()) {
      this.header ??= headerSchema.safeParse(record).data;
      if (rewriteStart.safeParse(record).success) this.#rewriting = true;
      else if (rewriteEnd.safeParse(record).success) this.#rewriting = false;
      const message = messageSchema.safeParse(record).data;
      if (message) this.#add(message);
    }
  }

  /** The state of things, and the tool calls since the last time. */
  signals(known: Known): Signal[] {
    const percent = this.#contextPercent;
    const signals: (Signal | undefined)[] = [
      ...turnSignals(this.turn, known),
      ...this.#tools.splice(0),
      { type: 'usage', counter: this.path, total: { ...this.#spent, model: this.#model } },
      percent === undefined ? undefined : { type: 'context', percent },
    ];
    return signals.filter((signal) => signal !== undefined);
  }

  #add(message: Message): void {
    const atMs = Date.parse(message.timestamp);
    if (this.#rewriting && message.type === 'user') return this.#measure(0);
    if (message.type === 'gemini' && message.tokens) {
      this.#model = message.model || this.#model;
      this.#measure(message.tokens.input);
    }
    if (atMs < this.sinceMs) return;
    if (message.type === 'gemini') return this.#reply(message, atMs);
    if (message.type === 'user') {
      const prompt = message.content[0]?.text ?? '';
      if (/^(<session_context>|System: )/.test(prompt)) return;
      this.turn = { id: message.id, prompt, atMs };
    } else if (this.turn && (message.content.startsWith('[API Error') || HALTED.test(message.content))) {
      this.turn.outcome = { atMs, signal: { type: 'complaint', complaint: { text: message.content } } };
    }
  }

  #reply({ id, content, tokens, toolCalls }: Extract<Message, { type: 'gemini' }>, atMs: number): void {
    if (tokens && id !== this.#counted) {
      this.#counted = id;
      this.#spent.inputTokens += tokens.input;
      this.#spent.outputTokens += tokens.output + tokens.thoughts;
    }
    if (this.turn && content.trim()) this.turn.outcome = { atMs, signal: { type: 'message', text: content } };
    this.waiting = toolCalls.filter(({ status }) => !['success', 'error', 'cancelled'].includes(status));
    this.#tools.push(...toolCalls.map((call) => toolSignal(call, this.cwd)));
  }

  #measure(tokens: number): void {
    this.#contextPercent = Math.min(100, Math.round((100 * tokens) / contextWindow(this.#model ?? '')));
  }
}
