import { basename, dirname, join } from 'node:path';
import * as z from 'zod';
import { oneLine, paragraphs } from '../../base/text';
import type { Files, Place } from '../../engine/ports/executor';
import type { Known, Origin, Signal, TranscriptReader } from '../cli';
import { namesIn } from '../program';
import { JsonLines, Tally } from '../transcript';
import { withoutPrompt } from './conversation';
import { EntryReader } from './entries';
import { toolInputSchema, toolSignal } from './tools';

const EXTENSION = '.jsonl';
/** Claude Code cuts a project folder's name to this, and adds a hash. */
const MAX_FOLDER_NAME = 200;

/** A turn that a person began is known by its title, which changes a little after the prompt is written down. */
const TITLE_LAG_MS = 2000;

const tokens = z.number().catch(0);
const blockSchema = z.object({
  type: z.string(),
  text: z.string().default(''),
  id: z.string().default(''),
  name: z.string().default(''),
  input: toolInputSchema.catch({}),
});
const replySchema = z.object({
  type: z.literal('assistant'),
  timestamp: z.string().transform(Date.parse),
  isSidechain: z.literal(false).optional(),
  isApiErrorMessage: z.boolean().optional(),
  message: z.object({
    id: z.string(),
    model: z.string(),
    content: z.array(blockSchema),
    usage: z.object({
      input_tokens: tokens,
      output_tokens: tokens,
      cache_creation_input_tokens: tokens,
      cache_read_input_tokens: tokens,
    }),
  }),
});
type ModelReply = z.output<typeof replySchema>;

const promptSchema = z.object({
  isSidechain: z.literal(false).optional(),
  promptId: z.string(),
  promptSource: z.string().optional(),
  message: z.object({ content: z.string().catch('') }),
  timestamp: z.string().transform(Date.parse),
});

/** One of the user's hooks kept a prompt from the model. A long prompt pushes this notice off the screen. */
const refusalSchema = z.object({
  promptSubmitEnding: z.object({}),
  content: z.string(),
  timestamp: z.string().transform(Date.parse),
});

const lineSchema = z.object({
  type: z.string(),
  /** The id that the process started with, which it keeps through clears. */
  session_id: z.string().optional(),
  /** Written as a conversation is cleared or the process ends. */
  totalCostUSD: z.number().optional(),
});

export const costSignal = (conversation: string, totalUsd: number, { facts, resume }: Origin): Signal => ({
  type: 'usage',
  counter: `cost ${conversation}`,
  total: {
    inputTokens: 0,
    outputTokens: 0,
    costUsd: Math.max(0, totalUsd - (conversation === resume ? Number(facts.costBefore) : 0)),
    costBasis: facts.costBasis === 'reported' ? 'reported' : 'equivalent',
  },
});

/** The cost that a conversation will start from when it is resumed. */
export async function recordedCost(files: Files, home: string, cwd: string, conversation: string): Promise<number> {
  const path = await findTranscript(files, home, cwd, conversation);
  let costUsd = 0;
  if (path)
    for await (const line of new JsonLines(files, path).added())
      costUsd = lineSchema.safeParse(line).data?.totalCostUSD ?? costUsd;
  return costUsd;
}

async function findTranscript(
  files: Files,
  home: string,
  cwd: string,
  conversation: string,
): Promise<string | undefined> {
  const projects = join(home, 'projects');
  const name = cwd.replace(/[^a-z0-9]/gi, '-').slice(0, MAX_FOLDER_NAME);
  const folders =
    name.length < MAX_FOLDER_NAME ? [name] : (await namesIn(files, projects)).filter((each) => each.startsWith(name));
  for (const folder of folders) {
    const path = join(projects, folder, conversation + EXTENSION);
    if (await files.exists(path)) return path;
  }
  return undefined;
}

/** One conversation's file, as far as it has been read. */
class Transcript {
  readonly id: string;
  /** This process has written to it. */
  ours = false;
  /** This process has left it for good. */
  closed = false;
  #latest?: { readonly reply: ModelReply; readonly text: string };
  #prompt?: z.output<typeof promptSchema>;
  #refusal?: z.output<typeof refusalSchema>;
  #costUsd?: number;
  readonly #lines: JsonLines;
  readonly #tally: Tally;
  readonly #entries: EntryReader;

  constructor(
    files: Files,
    readonly path: string,
    private readonly origin: Origin,
  ) {
    this.id = basename(path, EXTENSION);
    this.#tally = new Tally(`tokens ${this.id}`);
    this.#lines = new JsonLines(files, path);
    this.#entries = new EntryReader(origin.cwd);
  }

  /** Reads on. Gives the new tool calls, and all that this process has spent in it. */
  async read(): Promise<Signal[]> {
    for await (const value of this.#lines.added()) {
      const line = lineSchema.safeParse(value).data;
      this.ours ||= line?.session_id === this.origin.facts.id;
      this.#costUsd = line?.totalCostUSD ?? this.#costUsd;
      if (line?.totalCostUSD !== undefined) this.closed = this.#latest !== undefined;
      const prompt = line?.type === 'user' ? promptSchema.safeParse(value).data : undefined;
      // The results of tool calls come under their prompt's id.
      if (prompt && prompt.promptId !== this.#prompt?.promptId) this.#prompt = prompt;
      if (line?.type === 'system') this.#refusal = refusalSchema.safeParse(value).data ?? this.#refusal;
      const reply = line?.type === 'assistant' ? replySchema.safeParse(value).data : undefined;
      if (reply && reply.timestamp >= this.origin.atMs) this.#add(reply);
      if (reply ?? line?.type === 'user') this.#tally.entries.push(...this.#entries.read(value));
    }
    const signals = this.#tally.signals();
    return this.#costUsd === undefined ? signals : [...signals, costSignal(this.id, this.#costUsd, this.origin)];
  }

  /** The latest turn, if it began no earlier than this. */
  began(sinceMs: number): Signal[] {
    if (!this.#prompt || this.#prompt.timestamp < sinceMs) return [];
    const { promptId: id, promptSource, message } = this.#prompt;
    return [
      { type: 'turn-began', id, prompt: promptSource === 'typed' && message.content ? message.content : undefined },
    ];
  }

  /** How the turn that began at this time ended, if it has. */
  outcome(turnAtMs = Infinity): Signal[] {
    if (!this.#latest || this.#latest.reply.timestamp < turnAtMs) return [];
    const { reply, text } = this.#latest;
    if (reply.isApiErrorMessage) return [{ type: 'complaint', complaint: { text } }];
    return text && reply.message.content.at(-1)?.type === 'text' ? [{ type: 'message', text }] : [];
  }

  refusal(turnAtMs = Infinity): Signal[] {
    if (!this.#refusal || this.#refusal.timestamp < turnAtMs) return [];
    return [{ type: 'complaint', complaint: { text: oneLine(withoutPrompt(this.#refusal.content), 2000) } }];
  }

  #add(reply: ModelReply): void {
    // Each block of a reply is a line of its own, and repeats the reply's usage.
    const earlier = this.#latest?.reply.message.id === reply.message.id ? this.#latest : undefined;
    const { usage, content, model } = reply.message;
    const { spent, tools } = this.#tally;
    if (!earlier)
      spent.inputTokens += usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
    spent.outputTokens += usage.output_tokens - (earlier?.reply.message.usage.output_tokens ?? 0);
    if (!model.startsWith('<')) this.#tally.model = model;
    this.#latest = { reply, text: paragraphs(earlier?.text, ...content.map((block) => block.text)) };
    this.closed = false;
    for (const block of content)
      if (block.type === 'tool_use') tools.push(toolSignal(block.id, block, this.origin.cwd));
  }
}

/** Follows a session's transcripts for its tokens and, with hooks off, for all that they would have told. */
export function transcriptReader(origin: Origin, { files }: Place): TranscriptReader {
  const { home = '', id = '' } = origin.facts;
  let current: Transcript | undefined;
  /** The conversation before a clear, which gets its final cost a moment later. */
  let previous: Transcript | undefined;

  /** With hooks off, nothing tells the new id after a clear. */
  async function successor(folder: string, sinceMs: number): Promise<string | undefined> {
    for (const { name } of await files.list(folder)) {
      const path = join(folder, name);
      if (!name.endsWith(EXTENSION) || path === current?.path || (await files.stat(path)).modifiedAtMs < sinceMs)
        continue;
      const candidate = new Transcript(files, path, origin);
      await candidate.read();
      if (candidate.ours && !candidate.closed && candidate.id !== id) return path;
    }
    return undefined;
  }

  async function locate({ transcript, conversation, clearedAtMs }: Known): Promise<string | undefined> {
    const left = current?.closed === true || (conversation === undefined && clearedAtMs !== undefined);
    if (transcript !== undefined && (transcript !== current?.path || !left)) return transcript;
    const path = current?.path ?? (await findTranscript(files, home, origin.cwd, conversation ?? id));
    return left && path ? ((await successor(dirname(path), clearedAtMs ?? origin.atMs)) ?? path) : path;
  }

  return async (known) => {
    const path = await locate(known);
    if (path && path !== current?.path) [previous, current] = [current, new Transcript(files, path, origin)];
    const signals = [...((await previous?.read()) ?? []), ...((await current?.read()) ?? [])];
    if (previous?.closed) previous = undefined;
    signals.push(...(current?.refusal(known.submittedAtMs ?? known.turnAtMs) ?? []));
    if (!current?.ours || current.closed) return signals;
    return [
      ...signals,
      { type: 'conversation', id: current.id, transcript: current.path },
      ...current.began(known.submittedAtMs ?? (known.turnAtMs ?? Infinity) - TITLE_LAG_MS),
      ...current.outcome(known.submittedAtMs ?? known.turnAtMs),
    ];
  };
}
