import * as z from 'zod';
import { hasCode } from '../base/errors';
import { LineSplitter } from '../base/lines';
import { parseJson } from '../base/text';
import type { AgentEntry, Todo } from '../core/conversation/entries';
import type { Files } from '../engine/ports/executor';
import type { Known, Signal } from './cli';

/** Reads a file of JSON lines as it grows, each line once. */
export class JsonLines {
  #offset = 0;

  constructor(
    private readonly files: Files,
    readonly path: string,
  ) {}

  /** The whole lines added since the last call. A file that is not there yet has none. */
  async *added(): AsyncGenerator {
    const splitter = new LineSplitter();
    try {
      for await (const chunk of this.files.readFrom(this.path, this.#offset))
        for (const line of splitter.push(chunk)) {
          this.#offset += line.length + 1;
          const value = parseJson(line.toString());
          if (value !== undefined) yield value;
        }
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
    }
  }
}

/** A prompt that a person types can reach the transcript this long before a busy machine shows work. */
const TITLE_LAG_MS = 5000;

/** The latest turn in a transcript. */
export interface RecordedTurn {
  readonly id: string;
  readonly atMs: number;
  prompt?: string;
  /** Its message or its complaint. */
  outcome?: { readonly atMs: number; readonly signal: Signal };
}

/** What a transcript has said so far in this session. A CLI's own reader fills it in, one record at a time. */
export class Tally {
  readonly spent = { inputTokens: 0, outputTokens: 0 };
  /** The tool calls that have yet to be reported. */
  readonly tools: Signal[] = [];
  /** The same for the conversation's entries. */
  readonly entries: AgentEntry[] = [];
  model?: string;
  #contextPercent?: number;

  /** `counter` names the running total of its tokens. */
  constructor(private readonly counter: string) {}

  measureContext(tokens: number, windowTokens: number): void {
    this.#contextPercent = Math.min(100, Math.round((100 * tokens) / windowTokens));
  }

  /** The entries since the last time. */
  newEntries(): Signal[] {
    return this.entries.splice(0).map((entry) => ({ type: 'entry', entry }));
  }

  /** The state of things, and the tool calls and entries since the last time. */
  signals(): Signal[] {
    const percent = this.#contextPercent;
    return [
      ...this.tools.splice(0),
      ...this.newEntries(),
      { type: 'usage', counter: this.counter, total: { ...this.spent, model: this.model } },
      ...(percent === undefined ? [] : [{ type: 'context', percent } as const]),
    ];
  }
}

/** The start and the outcome of the detector's present turn. A transcript that is a turn behind gives neither. */
export function turnSignals(turn: RecordedTurn | undefined, { submittedAtMs, turnAtMs = Infinity }: Known): Signal[] {
  if (!turn || turn.atMs < (submittedAtMs ?? 0)) return [];
  const { id, prompt, atMs, outcome } = turn;
  const began = prompt !== undefined && atMs >= (submittedAtMs ?? turnAtMs - TITLE_LAG_MS);
  return [
    ...(began ? [{ type: 'turn-began', id, prompt } as const] : []),
    ...(outcome && outcome.atMs >= (submittedAtMs ?? turnAtMs) ? [outcome.signal] : []),
  ];
}

export const todoStatusSchema = z.enum(['pending', 'in_progress', 'completed']).catch('pending') satisfies z.ZodType<
  Todo['status']
>;

/** Words for the conversation, unless they are blank. */
export const words = (
  kind: 'prompt' | 'reply' | 'thought' | 'notice',
  stamp: Pick<AgentEntry, 'id' | 'atMs'>,
  text: string,
): AgentEntry[] => (text.trim() ? [{ kind, ...stamp, text: text.trim() }] : []);

/** A tool's arguments, for a tool that has no better form. */
export const argumentsText = (input: unknown): string | undefined =>
  input && Object.keys(input).length > 0 ? JSON.stringify(input, undefined, 2) : undefined;

export const COMPACTED = 'The context was compacted.';
