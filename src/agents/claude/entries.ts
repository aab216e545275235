import { resolve } from 'node:path';
import * as z from 'zod';
import { diffOf, fromUnified } from '../../core/conversation/diff';
import type { AgentEntry, Edit, Todo } from '../../core/conversation/entries';
import { argumentsText, COMPACTED, todoStatusSchema, words } from '../transcript';
import { callText, toolInputSchema } from './tools';

const text = z.string().catch('');
const textsSchema = z.union([z.string(), z.array(z.object({ text }))]).catch('');
const blockSchema = z.object({
  ...{ type: text, text, thinking: text, id: text, name: text, tool_use_id: text },
  input: toolInputSchema.catch({}),
  content: textsSchema,
  is_error: z.boolean().catch(false),
});
type Block = z.output<typeof blockSchema>;

/** A sub-agent's records are left out. Its call's result has what it found. */
const recordSchema = z.object({
  type: z.enum(['user', 'assistant']),
  uuid: z.string(),
  timestamp: z.string().transform(Date.parse),
  isSidechain: z.literal(false).optional(),
  isApiErrorMessage: z.boolean().optional(),
  isCompactSummary: z.boolean().optional(),
  promptSource: z.string().optional(),
  message: z.object({ content: z.union([z.string(), z.array(blockSchema)]) }),
  toolUseResult: z.unknown().optional(),
});

const editSchema = z.object({
  filePath: z.string(),
  content: text,
  structuredPatch: z.array(z.object({ oldStart: z.number(), newStart: z.number(), lines: z.array(z.string()) })),
});
const todosSchema = z.array(z.object({ content: z.string(), status: todoStatusSchema }));
const createdSchema = z.object({ task: z.object({ id: z.string(), subject: z.string() }) });
const changeSchema = z.object({ taskId: z.string(), subject: z.string().optional(), status: z.string().optional() });

/** The engine has these as questions. */
const ASKING = ['AskUserQuestion', 'ExitPlanMode'];
/** These are shown as the list that they leave. */
const LISTING = ['TodoWrite', 'TaskCreate', 'TaskUpdate'];
/** Their one line, with their diff or output, says all. */
const PLAIN = ['Bash', 'PowerShell', 'Read', 'Write', 'Edit', 'MultiEdit'];

const joined = (texts: z.output<typeof textsSchema>): string =>
  typeof texts === 'string' ? texts : texts.map((each) => each.text).join('\n');

/** Turns the records of one transcript into entries. It has to see them all, since a to-do list is built up in steps. */
export class EntryReader {
  /** The calls that have no result yet. */
  readonly #open = new Map<string, Block>();
  readonly #tasks = new Map<string, Todo>();

  constructor(private readonly cwd: string) {}

  read(value: unknown): AgentEntry[] {
    const record = recordSchema.safeParse(value).data;
    if (!record) return [];
    const { uuid: id, timestamp: atMs } = record;
    const { content } = record.message;
    if (record.isCompactSummary) return words('notice', { id, atMs }, COMPACTED);
    if (record.promptSource === 'typed') return words('prompt', { id, atMs }, joined(content));
    if (typeof content === 'string') return [];
    return content.flatMap((block, index) => {
      const stamp = { id: `${id}-${index}`, atMs };
      if (block.type === 'tool_use') return this.#call(block, atMs);
      if (block.type === 'tool_result') return this.#result(block, record.toolUseResult, atMs);
      if (record.type === 'user')
        return block.text.startsWith('[Request interrupted') ? words('notice', stamp, 'Interrupted.') : [];
      if (block.type === 'thinking') return words('thought', stamp, block.thinking);
      return words(record.isApiErrorMessage ? 'notice' : 'reply', stamp, block.text);
    });
  }

  #call(call: Block, atMs: number): AgentEntry[] {
    this.#open.set(call.id, call);
    if (ASKING.includes(call.name) || LISTING.includes(call.name)) return [];
    const input = PLAIN.includes(call.name) ? undefined : argumentsText(call.input);
    return [{ kind: 'tool', id: `tool-${call.id}`, atMs, status: 'running', text: callText(call, this.cwd), input }];
  }

  #result({ tool_use_id: id, content, is_error: failed }: Block, result: unknown, atMs: number): AgentEntry[] {
    const call = this.#open.get(id);
    this.#open.delete(id);
    if (!call || ASKING.includes(call.name)) return [];
    const stamp = { id: `tool-${id}`, atMs };
    const todos = failed ? undefined : this.#todos(call, result);
    if (todos) return [{ kind: 'todos', ...stamp, todos }];
    const edits = this.#edits(result);
    const output = edits ? undefined : joined(content).replace(/<\/?tool_use_error>/g, '');
    return [
      { kind: 'tool', ...stamp, status: failed ? 'failed' : 'done', text: callText(call, this.cwd), output, edits },
    ];
  }

  #edits(result: unknown): Edit[] | undefined {
    const edit = editSchema.safeParse(result).data;
    if (!edit) return undefined;
    const hunks = edit.structuredPatch.flatMap((hunk) => [`@@ -${hunk.oldStart} +${hunk.newStart} @@`, ...hunk.lines]);
    const diff = hunks.length > 0 ? fromUnified(hunks.join('\n')) : diffOf('', edit.content);
    return [{ path: resolve(this.cwd, edit.filePath), ...diff }];
  }

  #todos({ name, input }: Block, result: unknown): Todo[] | undefined {
    if (name === 'TodoWrite')
      return todosSchema.safeParse(input.todos).data?.map(({ content, status }) => ({ text: content, status }));
    const created = name === 'TaskCreate' ? createdSchema.safeParse(result).data?.task : undefined;
    const change = name === 'TaskUpdate' ? changeSchema.safeParse(input).data : undefined;
    if (created) this.#tasks.set(created.id, { text: created.subject, status: 'pending' });
    else if (!change) return undefined;
    else if (change.status === 'deleted') this.#tasks.delete(change.taskId);
    else {
      const { text = `Task ${change.taskId}`, status } = this.#tasks.get(change.taskId) ?? {};
      const now = todoStatusSchema.parse(change.status ?? status);
      this.#tasks.set(change.taskId, { text: change.subject ?? text, status: now });
    }
    return [...this.#tasks.values()];
  }
}
