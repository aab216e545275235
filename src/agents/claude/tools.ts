import { createHash } from 'node:crypto';
import { isAbsolute, relative, resolve } from 'node:path';
import * as z from 'zod';
import { oneLine } from '../../base/text';
import type { Asking, Signal } from '../cli';
import { questionAsk } from '../asks';
import { replacementDiff } from '../replacement-diff';

const text = z.string().optional().catch(undefined);

const questionSchema = z.object({
  question: z.string(),
  multiSelect: z.boolean().default(false),
  options: z.array(z.object({ label: z.string(), description: text })).default([]),
});

export const toolInputSchema = z.looseObject({
  ...{ command: text, file_path: text, notebook_path: text, url: text, pattern: text, description: text },
  ...{ content: text, old_string: text, new_string: text, plan: text },
  questions: z.array(questionSchema).optional().catch(undefined),
});

export interface Call {
  readonly name: string;
  readonly input: z.output<typeof toolInputSchema>;
}

const EDITORS = ['Write', 'Edit', 'MultiEdit', 'NotebookEdit'];
const SHELLS = ['Bash', 'PowerShell'];

function fileOf({ input }: Call, cwd: string): string | undefined {
  const path = input.file_path ?? input.notebook_path;
  return path === undefined ? undefined : resolve(cwd, path);
}

function shortened(file: string, cwd: string): string {
  const inside = relative(cwd, file);
  return inside.startsWith('..') || isAbsolute(inside) ? file : inside;
}

export function toolSignal(id: string, call: Call, cwd: string): Signal {
  const { name, input } = call;
  const file = fileOf(call, cwd);
  const subject = input.command ?? (file && shortened(file, cwd)) ?? input.url ?? input.pattern ?? input.description;
  return {
    type: 'tool',
    id,
    text: subject ? `${name} ${subject}` : name,
    edits: EDITORS.includes(name) ? file : undefined,
  };
}

/** A request for permission has no id, so the call is known by what it does. Answers change the rest of its input. */
export const callKey = ({ name, input }: Call): string =>
  createHash('sha256')
    .update([name, input.command, input.file_path, input.url, input.questions?.[0]?.question].join('\0'))
    .digest('base64');

export function askingOf(call: Call, cwd: string): Asking {
  const { name, input } = call;
  if (name === 'AskUserQuestion' && input.questions?.length) {
    const parts = input.questions.map(({ question, options, multiSelect }) => ({
      text: question,
      options,
      multiple: multiSelect,
      freeText: true,
    }));
    return questionAsk(parts);
  }
  if (name === 'ExitPlanMode')
    return {
      kind: 'plan',
      text: 'Go ahead with this plan?',
      detail: { format: 'markdown', text: input.plan ?? '' },
      parts: [],
    };

  const permission = { kind: 'permission', parts: [] } as const;
  if (SHELLS.includes(name) && input.command !== undefined) {
    const detail = { format: 'command', text: input.command } as const;
    return {
      ...permission,
      text: `Run ${oneLine(input.command)}?`,
      detail,
      tool: { name: 'shell', subject: input.command },
    };
  }
  const file = fileOf(call, cwd);
  const diff = replacementDiff(input.old_string, input.new_string ?? input.content);
  const whole = { format: 'text', text: JSON.stringify(input, undefined, 2) } as const;
  const edits = EDITORS.includes(name);
  return {
    ...permission,
    text: file ? `${name} ${shortened(file, cwd)}?` : `Use ${name}${input.url ? ` on ${input.url}` : ''}?`,
    detail: edits && diff ? { format: 'diff', text: diff } : whole,
    location: file === undefined ? undefined : { file },
    tool: { name: edits ? 'edit' : name, subject: file ?? input.url ?? JSON.stringify(input) },
  };
}
