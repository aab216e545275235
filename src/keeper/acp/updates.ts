import { resolve } from 'node:path';
import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import * as z from 'zod';
import { maskSecrets, secretParts } from '../../base/secrets';
import { head, paragraphs, tail } from '../../base/text';
import { diffOf } from '../../core/conversation/diff';
import type { AcpCall, AcpEvent, AcpSetup } from '../../core/session/acp';
import { Masker } from '../folder/log';

/** Text comes a word at a time, and a command's output comes whole each time that it grows. */
const BATCH_MS = 200;
const MAX_TEXT = 30_000;
const MAX_CALLS = 1000;
const STATUSES = { pending: 'pending', in_progress: 'running', completed: 'done', failed: 'failed' } as const;

const todosSchema = z.object({
  todos: z.array(
    z.object({ content: z.string(), status: z.enum(['pending', 'in_progress', 'completed']).catch('completed') }),
  ),
});

const isOver = ({ status }: AcpCall): boolean => status === 'done' || status === 'failed';

const fieldsOf = (value: unknown): Readonly<Record<string, unknown>> =>
  typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

/** Cline has a list of commands. A list under `command` is one program's arguments, as Codex gives them. */
function commandIn(input: unknown): string | undefined {
  const { command, commands } = fieldsOf(input);
  if (isText(command)) return command;
  if (Array.isArray(command))
    return command.length === 3 && /^-l?c$/.test(String(command[1])) ? String(command[2]) : undefined;
  return Array.isArray(commands) && commands.length > 0 && commands.every(isText) ? commands.join('\n') : undefined;
}

/** Turns an agent's updates into events: text in batches, and each tool call with all that is known of it. */
export class Updates {
  /** The last piece of its reply, unless a tool call has come since. */
  lastChunk: string | undefined;
  /** How many tool calls it has made. */
  calls = 0;
  readonly #calls = new Map<string, AcpCall>();
  readonly #changed = new Map<string, AcpCall>();
  #message: { readonly kind: 'reply' | 'thought'; readonly masker: Masker; text: string } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly setup: AcpSetup,
    private readonly secrets: readonly string[],
    private readonly give: (event: AcpEvent) => void,
  ) {}

  get toolIsRunning(): boolean {
    return [...this.#calls.values()].some((call) => !isOver(call));
  }

  /** Gives an event, after all that came before it. */
  emit(event: AcpEvent): void {
    this.endMessage();
    this.give(event);
  }

  take(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
      case 'agent_thought_chunk': {
        const { noticePrefix } = this.setup;
        const text = update.content.type === 'text' ? update.content.text : '';
        if (noticePrefix && text.startsWith(noticePrefix))
          this.emit({ kind: 'notice', text: text.slice(noticePrefix.length) });
        else if (text !== '') this.#text(update.sessionUpdate === 'agent_message_chunk' ? 'reply' : 'thought', text);
        return;
      }
      case 'tool_call': {
        const known = this.#calls.get(update.toolCallId);
        if (known && isOver(known)) this.#calls.delete(update.toolCallId);
        return void this.call(update);
      }
      case 'tool_call_update':
        return void this.call(update);
      case 'plan':
        return this.emit({
          kind: 'todos',
          todos: update.entries.map(({ content, status }) => ({ text: content, status })),
        });
      case 'notice':
        return this.emit({ kind: 'notice', text: paragraphs(update.title, update.description ?? '') });
      case 'usage_update': {
        const { used, size, cost } = update;
        const costUsd = cost?.currency === 'USD' ? cost.amount : undefined;
        return this.give({ kind: 'context', percent: used > 0 && size > 0 ? (100 * used) / size : undefined, costUsd });
      }
      default:
    }
  }

  /** Adds to what is known of a tool call. */
  call(update: ToolCallUpdate): AcpCall {
    const known = this.#calls.get(update.toolCallId);
    if (!known) {
      this.endMessage();
      this.lastChunk = undefined;
    }
    const call = this.#merged(known, update);
    this.#calls.set(update.toolCallId, call);
    for (const oldest of this.#calls.keys()) if (this.#calls.size <= MAX_CALLS || !this.#calls.delete(oldest)) break;
    this.#changed.set(call.id, call);
    this.#flushSoon();
    // OpenCode has a tool for its to-do list, and does not send that as a plan.
    const todos = known?.input !== call.input && todosSchema.safeParse(update.rawInput).data?.todos;
    if (todos) this.emit({ kind: 'todos', todos: todos.map(({ content, status }) => ({ text: content, status })) });
    return call;
  }

  /** An agent that has stopped says no more of the calls that it had under way. */
  endCalls(status: 'done' | 'failed'): void {
    for (const call of this.#calls.values()) if (!isOver(call)) this.#changed.set(call.id, { ...call, status });
    this.#calls.clear();
    this.endMessage();
  }

  endMessage(): void {
    if (this.#message) this.#message.text += this.#message.masker.release();
    this.#flush();
    this.#message = undefined;
  }

  #merged(known: AcpCall | undefined, update: ToolCallUpdate): AcpCall {
    const { rawInput, rawOutput } = update;
    const content = update.content ?? [];
    const absolute = (path: string) => resolve(this.setup.folders[0] ?? '', path);
    const masked = (text: string) => maskSecrets(text, this.secrets);
    const edits = content.flatMap((each) => {
      if (each.type !== 'diff') return [];
      const { diff, line } = diffOf(each.oldText ?? '', each.newText);
      return { path: absolute(each.path), diff: head(masked(diff), MAX_TEXT), line };
    });
    const named = Object.entries(fieldsOf(rawInput)).filter(([name]) => /^(file_?(path|name)|path)$/i.test(name));
    const paths = [...edits, ...(update.locations ?? [])].map(({ path }) => path);
    const texts = content.map((each) => each.type === 'content' && each.content.type === 'text' && each.content.text);
    const output = paragraphs(...texts) || [rawOutput, fieldsOf(rawOutput).output].find(isText);
    // A request for permission may call a tool `other` that was announced as what it is.
    const kind = (update.kind === 'other' ? known?.kind : update.kind) ?? known?.kind ?? 'other';
    const title = update.title ?? known?.title ?? '';
    const inTitle = this.setup.commandInTitle && kind === 'execute' ? title : undefined;
    const input = Object.keys(fieldsOf(rawInput)).length > 0 ? JSON.stringify(rawInput, undefined, 2) : undefined;
    return {
      id: known?.id ?? `call-${++this.calls}`,
      kind,
      title: head(masked(title), MAX_TEXT),
      status: update.status ? STATUSES[update.status] : (known?.status ?? 'pending'),
      command: commandIn(rawInput) ?? inTitle ?? known?.command,
      paths: [
        ...new Set([
          ...(known?.paths ?? []),
          ...[...paths, ...named.map(([, path]) => path)].filter(isText).map(absolute),
        ]),
      ],
      edits: edits.length > 0 ? edits : (known?.edits ?? []),
      input: input === undefined ? known?.input : head(masked(input), MAX_TEXT),
      output: output === undefined ? known?.output : tail(masked(output), MAX_TEXT),
    };
  }

  #text(kind: 'reply' | 'thought', text: string): void {
    if (this.#message?.kind !== kind) this.endMessage();
    // A secret can lie across two chunks, where nobody after this would know it.
    this.#message ??= { kind, masker: new Masker(secretParts(this.secrets)), text: '' };
    this.#message.text += this.#message.masker.push(text);
    if (kind === 'reply' && text.trim() !== '') this.lastChunk = text;
    this.#flushSoon();
  }

  #flushSoon(): void {
    this.#timer ??= setTimeout(() => this.#flush(), BATCH_MS);
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const call of this.#changed.values()) this.give({ kind: 'tool', call });
    this.#changed.clear();
    if (!this.#message?.text) return;
    this.give({ kind: this.#message.kind, text: this.#message.text });
    this.#message.text = '';
  }
}
