import * as z from 'zod';
import { parseJson } from '../../base/text';
import { diffOf, fromUnified } from '../../core/conversation/diff';
import type { AgentEntry } from '../../core/conversation/entries';
import { DENIAL_OPENING } from '../asks';
import { argumentsText, COMPACTED, todoStatusSchema, words } from '../transcript';

const text = z.string().catch('');
const texts = z
  .array(z.object({ text }))
  .catch([])
  .transform((parts) => parts.map((part) => part.text).join('\n'));
const call = { id: z.string(), status: z.string().catch('completed') };

const itemSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('UserMessage'), id: z.string(), content: texts }),
  z.object({
    type: z.literal('AgentMessage'),
    id: z.string(),
    content: texts,
    questions: z.array(z.unknown()).nullish(),
  }),
  z.object({ type: z.literal('Reasoning'), id: z.string(), summary_text: z.array(z.string()) }),
  z.object({ type: z.literal('ContextCompaction'), id: z.string() }),
  z.object({ type: z.literal('WebSearch'), id: z.string(), query: text }),
  z.object({ type: z.literal('CommandExecution'), ...call, command: z.array(z.string()), aggregated_output: text }),
  z.object({
    ...{ type: z.literal('FileChange'), ...call, stderr: text },
    changes: z.record(z.string(), z.object({ type: text, content: text, unified_diff: text, move_path: text })),
  }),
  z.object({
    ...{ type: z.literal('McpToolCall'), ...call, server: text, tool: text },
    arguments: z.unknown().optional(),
    result: z.object({ content: texts }).catch({ content: '' }),
    error: z.object({ message: text }).catch({ message: '' }),
  }),
]);

const recordSchema = z.object({
  timestamp: z.string().transform(Date.parse),
  payload: z.discriminatedUnion('type', [
    z.object({ type: z.literal('item_completed'), item: itemSchema }),
    z.object({ type: z.literal('function_call'), name: z.literal('update_plan'), call_id: text, arguments: text }),
    z.object({ type: z.literal('task_complete'), turn_id: text, error: z.object({ message: z.string() }) }),
    z.object({ type: z.literal('turn_aborted'), turn_id: text }),
  ]),
});

const planSchema = z.object({ plan: z.array(z.object({ step: z.string(), status: todoStatusSchema })) });

/** What one record of a transcript adds to the conversation. Codex writes a tool call down only once it has ended. */
export function entriesOf(value: unknown): AgentEntry[] {
  const record = recordSchema.safeParse(value).data;
  if (!record) return [];
  const { payload, timestamp: atMs } = record;
  if (payload.type === 'item_completed') return fromItem(payload.item, atMs);
  if (payload.type !== 'function_call') {
    const why = payload.type === 'task_complete' ? payload.error.message : 'Interrupted.';
    return words('notice', { id: `end-${payload.turn_id || atMs}`, atMs }, why);
  }
  const steps = planSchema.safeParse(parseJson(payload.arguments)).data?.plan;
  const todos = steps?.map(({ step, status }) => ({ text: step, status }));
  return todos ? [{ kind: 'todos', id: payload.call_id, atMs, todos }] : [];
}

function fromItem(item: z.output<typeof itemSchema>, atMs: number): AgentEntry[] {
  const stamp = { id: item.id, atMs };
  const status = 'status' in item && item.status !== 'completed' ? 'failed' : 'done';
  const tool = { kind: 'tool', id: `tool-${item.id}`, atMs, status } as const;
  switch (item.type) {
    case 'UserMessage':
      return item.content.startsWith(DENIAL_OPENING) ? [] : words('prompt', stamp, item.content);
    case 'AgentMessage':
      return item.questions?.length ? [] : words('reply', stamp, item.content);
    case 'Reasoning':
      return words('thought', stamp, item.summary_text.join('\n\n'));
    case 'ContextCompaction':
      return words('notice', stamp, COMPACTED);
    case 'WebSearch':
      return [{ ...tool, text: `Search the web for ${item.query}` }];
    case 'CommandExecution':
      return [{ ...tool, text: `Run ${item.command.at(-1) ?? ''}`, output: item.aggregated_output }];
    case 'McpToolCall': {
      const output = item.result.content || item.error.message;
      return [{ ...tool, text: `${item.server} ${item.tool}`, input: argumentsText(item.arguments), output }];
    }
    case 'FileChange': {
      const edits = Object.entries(item.changes).map(([path, { type, content, unified_diff, move_path }]) => ({
        path: move_path || path,
        ...(type === 'add' ? diffOf('', content) : type === 'delete' ? diffOf(content, '') : fromUnified(unified_diff)),
      }));
      const title = `Edit ${Object.keys(item.changes).join(', ')}`;
      return [{ ...tool, text: title, ...(status === 'done' ? { edits } : { output: item.stderr }) }];
    }
  }
}
