import { resolve } from 'node:path';
import * as z from 'zod';
import { paragraphs } from '../../base/text';
import { fromUnified } from '../../core/conversation/diff';
import type { AgentEntry } from '../../core/conversation/entries';
import { DENIAL_OPENING } from '../asks';
import type { Origin } from '../cli';
import { argumentsText, todoStatusSchema, words } from '../transcript';

const text = z.string().catch('');
const callSchema = z.object({
  ...{ id: z.string(), name: z.string(), status: text },
  args: z.record(z.string(), z.unknown()).catch({}),
  result: z
    .array(z.object({ functionResponse: z.object({ response: z.object({ output: text, error: text }) }) }))
    .catch([]),
  resultDisplay: z.object({ fileDiff: z.string(), filePath: z.string() }).optional().catch(undefined),
});
const messageSchema = z.object({
  id: z.string(),
  timestamp: z.string().transform(Date.parse),
  type: z.enum(['user', 'gemini', 'error', 'info']),
  content: z.union([z.string(), z.array(z.object({ text }))]),
  thoughts: z.array(z.object({ subject: text, description: text })).catch([]),
  toolCalls: z.array(callSchema).catch([]),
});
const todosSchema = z.array(z.object({ description: z.string(), status: z.string() }));

/** The engine has these as questions. */
const ASKING = ['ask_user', 'exit_plan_mode'];
const VERBS: Readonly<Record<string, string>> = {
  run_shell_command: 'Run',
  write_file: 'Write',
  replace: 'Edit',
  read_file: 'Read',
};
/** What Gemini CLI puts around a command's output for its model. */
const WRAPPING = /^<untrusted_context>\n(Output: (\(empty\))?)?|\n?(Process Group PGID: \d+\n)?<\/untrusted_context>$/g;

/** What one record of a transcript adds to the conversation. A message is written again each time it grows. */
export function entriesOf(value: unknown, { cwd, preface }: Origin): AgentEntry[] {
  const message = messageSchema.safeParse(value).data;
  if (!message) return [];
  const { id, timestamp: atMs, type, content } = message;
  const said = typeof content === 'string' ? content : (content[0]?.text ?? '');
  if (type === 'user') {
    const isOwn = /^(<session_context>|System: )/.test(said) || said.startsWith(DENIAL_OPENING);
    return isOwn ? [] : words('prompt', { id, atMs }, preface ? said.replace(preface, '') : said);
  }
  if (type !== 'gemini') return words('notice', { id, atMs }, said);
  const thoughts = message.thoughts.map(({ subject, description }) =>
    paragraphs(subject && `**${subject}**`, description),
  );
  return [
    ...words('thought', { id: `thought-${id}`, atMs }, paragraphs(...thoughts)),
    ...words('reply', { id, atMs }, said),
    ...message.toolCalls.flatMap((call) => fromCall(call, cwd, atMs)),
  ];
}

function fromCall(call: z.output<typeof callSchema>, cwd: string, atMs: number): AgentEntry[] {
  const { name, args, resultDisplay: edit } = call;
  if (ASKING.includes(name)) return [];
  const stamp = { id: `tool-${call.id}`, atMs };
  const isOver = ['success', 'error', 'cancelled'].includes(call.status);
  const listed = name === 'write_todos' ? todosSchema.safeParse(args.todos).data : undefined;
  if (listed && !isOver) return [];
  if (listed && call.status === 'success') {
    const kept = listed.filter(({ status }) => status !== 'cancelled');
    const todos = kept.map(({ description, status }) => ({
      text: description,
      status: todoStatusSchema.parse(status),
    }));
    return [{ kind: 'todos', ...stamp, todos }];
  }
  const verb = Object.hasOwn(VERBS, name) ? VERBS[name] : undefined;
  const subject = [args.command, args.file_path, args.pattern, args.query].find((each) => typeof each === 'string');
  const results = call.result.map(({ functionResponse: { response } }) => response.output || response.error);
  const output = results.join('\n').replace(WRAPPING, '');
  const hasFailed = call.status !== 'success' || (verb === 'Run' && /\nExit Code: -?[1-9]\d*$/.test(output));
  const edits = edit && !hasFailed && [{ path: resolve(cwd, edit.filePath), ...fromUnified(edit.fileDiff) }];
  return [
    {
      ...{ kind: 'tool', ...stamp, text: `${verb ?? name} ${subject ?? ''}`.trim() },
      input: verb ? undefined : argumentsText(args),
      status: !isOver ? 'running' : hasFailed ? 'failed' : 'done',
      ...(edits ? { edits } : isOver && { output }),
    },
  ];
}
