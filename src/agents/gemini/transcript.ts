import { dirname, join } from 'node:path';
import stripJsonComments from 'strip-json-comments';
import * as z from 'zod';
import { parseJson } from '../../base/text';
import type { Files, Place } from '../../engine/ports/executor';
import type { Known, Origin, TranscriptReader } from '../cli';
import { namesIn, textIn } from '../program';
import { JsonLines, Tally, turnSignals, type RecordedTurn } from '../transcript';
import { HALTED } from './conversation';
import { entriesOf } from './entries';
import { RESUMING } from './screen';
import { callSchema, inFull, toolSignal, type ToolCall } from './tools';

const registrySchema = z.object({ projects: z.record(z.string(), z.string()) });

/** One of Gemini CLI's own files, or nothing if it is missing or not as expected. */
export async function readJson<Value>(
  files: Files,
  path: string,
  schema: z.ZodType<Value>,
): Promise<Value | undefined> {
  return schema.safeParse(parseJson(stripJsonComments(await textIn(files, path)))).data;
}

/** The name under which Gemini CLI keeps what belongs to a folder. It has one once it has run there. */
export async function projectName(
  { files, platform }: Place,
  home: string,
  folder: string,
): Promise<string | undefined> {
  const path = await files.realPath(folder).catch(() => folder);
  const registry = await readJson(files, join(home, 'projects.json'), registrySchema);
  const name = registry?.projects[platform === 'win32' ? path.toLowerCase() : path];
  return name && /^[\w-]+$/.test(name) ? name : undefined;
}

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

/** What one of Gemini CLI's transcripts has said since the launch. A message is written again each time it grows. */
class Transcript {
  header?: z.output<typeof headerSchema>;
  turn?: RecordedTurn;
  /** The calls that have yet to run. */
  waiting: readonly ToolCall[] = [];

  readonly tally: Tally;
  #counted?: string;
  #rewriting = false;

  constructor(
    readonly lines: JsonLines,
    private readonly origin: Origin,
  ) {
    this.tally = new Tally(lines.path);
  }

  async catchUp(): Promise<void> {
    for await (const record of this.lines.added()) {
      this.header ??= headerSchema.safeParse(record).data;
      if (rewriteStart.safeParse(record).success) this.#rewriting = true;
      else if (rewriteEnd.safeParse(record).success) this.#rewriting = false;
      const message = messageSchema.safeParse(record).data;
      if (message) this.#add(message);
      if (message && !this.#rewriting) this.tally.entries.push(...entriesOf(record, this.origin));
    }
  }

  #add(message: Message): void {
    const atMs = Date.parse(message.timestamp);
    if (this.#rewriting && message.type === 'user') return this.#measure(0);
    if (message.type === 'gemini' && message.tokens) {
      this.tally.model = message.model || this.tally.model;
      this.#measure(message.tokens.input);
    }
    if (atMs < this.origin.atMs) return;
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
      this.tally.spent.inputTokens += tokens.input;
      this.tally.spent.outputTokens += tokens.output + tokens.thoughts;
    }
    if (this.turn && content.trim()) this.turn.outcome = { atMs, signal: { type: 'message', text: content } };
    this.waiting = toolCalls.filter(({ status }) => !['success', 'error', 'cancelled'].includes(status));
    this.tally.tools.push(...toolCalls.map((call) => toolSignal(call, this.origin.cwd)));
  }

  #measure(tokens: number): void {
    this.tally.measureContext(tokens, contextWindow(this.tally.model ?? ''));
  }
}

/** A prompt reaches the transcript within this long of the title showing work, even on a busy machine. */
const SAME_TURN_MS = 3000;

/** The transcripts in a folder that have changed since the launch. */
async function changedChats({ facts: { home = '' }, cwd, atMs }: Origin, place: Place): Promise<string[]> {
  const name = await projectName(place, home, cwd);
  if (!name) return [];
  const folder = join(home, 'tmp', name, 'chats');
  const changed = [];
  for (const file of await namesIn(place.files, folder)) {
    const stats = file.endsWith('.jsonl')
      ? await place.files.stat(join(folder, file)).catch(() => undefined)
      : undefined;
    if (stats && stats.modifiedAtMs >= atMs) changed.push(join(folder, file));
  }
  return changed;
}

/**
 * Which of a folder's conversations is this session's. Gemini CLI does not say, and a person may run another there.
 * It is the known one, unless that was cleared: then it is the newer one whose prompt came with the turn's start.
 */
function ours(chats: readonly Transcript[], origin: Origin, known: Known, nowMs: number): Transcript | undefined {
  const id = known.conversation ?? (known.clearedAtMs === undefined ? origin.resume : undefined);
  // A clear that is run twice at once leaves two files with one id, of which only one is written to.
  const named = chats.filter(({ header }) => id !== undefined && header?.sessionId === id);
  const current = named.sort((one, other) => (one.turn?.atMs ?? 0) - (other.turn?.atMs ?? 0)).at(-1);
  const turnAtMs = known.submittedAtMs ?? known.turnAtMs ?? nowMs;
  const distance = (chat?: Transcript) => Math.abs((chat?.turn?.atMs ?? 0) - turnAtMs);
  const sinceMs = Math.max(origin.atMs, known.clearedAtMs ?? 0, current?.turn?.atMs ?? 0);
  const [newer] = chats
    .filter(({ header, turn }) => turn && header?.kind === 'main' && Date.parse(header.startTime) >= sinceMs)
    .sort((one, other) => distance(one) - distance(other));
  // Only a clear that was typed by hand goes unreported.
  return !current || (known.submittedAtMs === undefined && distance(newer) < Math.min(SAME_TURN_MS, distance(current)))
    ? newer
    : current;
}

export function transcriptReader(origin: Origin, place: Place): TranscriptReader {
  const chats = new Map<string, Transcript>();
  /** A transcript can get the end of its last turn after the session has left it. */
  const had = new Set<Transcript>();
  return async (known) => {
    for (const path of await changedChats(origin, place)) {
      const chat = chats.get(path) ?? new Transcript(new JsonLines(place.files, path), origin);
      chats.set(path, chat);
      await chat.catchUp();
    }
    const chat = ours([...chats.values()], origin, known, place.now());
    const id = chat?.header?.sessionId;
    const resuming = origin.resume && (known.turnAtMs ?? known.submittedAtMs ?? known.clearedAtMs) === undefined;
    const memo = { type: 'memo', value: resuming ? RESUMING : undefined } as const;
    if (chat) had.add(chat);
    const entries = [...had].flatMap(({ tally }) => tally.newEntries());
    if (!chat || !id) return [memo, ...entries];
    const folders = { cwd: origin.cwd, plans: join(dirname(dirname(chat.lines.path)), id, 'plans') };
    const ask = known.asking && (await inFull(known.asking, chat.waiting, folders, place.files));
    return [
      { type: 'conversation', id, transcript: chat.lines.path },
      memo,
      ...entries,
      ...turnSignals(chat.turn, known),
      ...chat.tally.signals(),
      ...(ask ? [{ type: 'in-full', ask } as const] : []),
    ];
  };
}
