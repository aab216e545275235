import { createHash } from 'node:crypto';
import { isAbsolute, relative, resolve } from 'node:path';
import * as z from 'zod';
import { oneLine } from '../../base/text';
import {
  commandAsk,
  permissionAsk,
  planAsk,
  questionAsk,
  replacementDiff,
  singleChoice,
  toolQuestionSchema,
  type Asking,
} from '../asks';
import type { Signal } from '../cli';

const text = z.string().optional().catch(undefined);

export const toolInputSchema = z.looseObject({
  ...{ command: text, file_path: text, notebook_path: text, url: text, pattern: text, description: text },
  ...{ content: text, old_string: text, new_string: text, plan: text },
  questions: z.array(toolQuestionSchema).optional().catch(undefined),
});

interface ToolCall {
  readonly name: string;
  readonly input: z.output<typeof toolInputSchema>;
}

const EDITORS = ['Write', 'Edit', 'MultiEdit', 'NotebookEdit'];
const SHELLS = ['Bash', 'PowerShell'];

function fileOf({ input }: ToolCall, cwd: string): string | undefined {
  const path = input.file_path ?? input.notebook_path;
  return path === undefined ? undefined : resolve(cwd, path);
}

function shortened(file: string, cwd: string): string {
  const inside = relative(cwd, file);
  return inside.startsWith('..') || isAbsolute(inside) ? file : inside;
}

export function callText(call: ToolCall, cwd: string): string {
  const { name, input } = call;
  const file = fileOf(call, cwd);
  const subject = input.command ?? (file && shortened(file, cwd)) ?? input.url ?? input.pattern ?? input.description;
  return subject ? `${name} ${subject}` : name;
}

export function toolSignal(id: string, call: ToolCall, cwd: string): Signal {
  const edits = EDITORS.includes(call.name) ? fileOf(call, cwd) : undefined;
  return { type: 'tool', id, text: callText(call, cwd), edits };
}

/** A request for permission has no id, so the call is known by what it does. Answers change the rest of its input. */
export const callKey = ({ name, input }: ToolCall): string =>
  createHash('sha256')
    .update([name, input.command, input.file_path, input.url, input.questions?.[0]?.question].join('\0'))
    .digest('base64');

export function askingOf(call: ToolCall, cwd: string): Asking {
  const { name, input } = call;
  const parts = input.questions?.map((each) => ({
    ...singleChoice(each.question, each.options),
    multiple: each.multiSelect,
  }));
  if (name === 'AskUserQuestion' && parts?.length) return questionAsk(parts);
  if (name === 'ExitPlanMode') return planAsk({ format: 'markdown', text: input.plan ?? '' });
  if (SHELLS.includes(name) && input.command !== undefined)
    return commandAsk(`Run ${oneLine(input.command)}?`, input.command);

  const file = fileOf(call, cwd);
  const diff = replacementDiff(input.old_string, input.new_string ?? input.content);
  const whole = { format: 'text', text: JSON.stringify(input, undefined, 2) } as const;
  const edits = EDITORS.includes(name);
  const asked = file ? `${name} ${shortened(file, cwd)}?` : `Use ${name}${input.url ? ` on ${input.url}` : ''}?`;
  return permissionAsk(asked, {
    detail: edits && diff ? { format: 'diff', text: diff } : whole,
    location: file === undefined ? undefined : { file },
    tool: { name: edits ? 'edit' : name, subject: file ?? input.url ?? JSON.stringify(input) },
  });
}
