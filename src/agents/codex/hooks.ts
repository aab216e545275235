import { resolve } from 'node:path';
import * as z from 'zod';
import { oneLine } from '../../base/text';
import { commandAsk, permissionAsk, type Asking } from '../asks';
import type { Cli, Signal } from '../cli';

/** A person may answer the next morning, or after the weekend. */
const PERMISSION_TIMEOUT_SECONDS = 7 * 86_400;

/** Codex asks the user to review each handler once, and again whenever it changes. So nothing here may vary by task. */
export function hookHandlers(hookCommand: string) {
  const note = { type: 'command', command: `${hookCommand} note codex` };
  const ask = {
    type: 'command',
    command: `${hookCommand} hold codex`,
    timeout: PERMISSION_TIMEOUT_SECONDS,
    // Codex shows no dialog of its own while the hook waits.
    statusMessage: 'Waiting for your answer in Drover',
  };
  return [
    ...['UserPromptSubmit', 'PreToolUse', 'Stop', 'PostCompact'].map((event) => ({ event, handler: note })),
    { event: 'PermissionRequest', handler: ask },
  ];
}

const hookSchema = z.object({
  hook_event_name: z.string(),
  session_id: z.string(),
  cwd: z.string(),
  transcript_path: z.string().nullish(),
  /** Set for a sub-agent. */
  agent_id: z.string().nullish(),
  turn_id: z.string().optional(),
  prompt: z.string().optional(),
  last_assistant_message: z.string().nullish(),
  trigger: z.string().optional(),
  tool_name: z.string().default('a tool'),
  tool_use_id: z.string().optional(),
  tool_input: z.unknown().optional(),
});
type Hook = z.output<typeof hookSchema>;

const commandSchema = z.object({ command: z.string(), description: z.string().nullish() });

const patchedFiles = (patch: string, cwd: string): string[] =>
  [...patch.matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm)].map(([, path = '']) =>
    resolve(cwd, path.trim()),
  );

function permission({ tool_name: name, tool_input: input, cwd }: Hook): Asking {
  const { command, description } = commandSchema.safeParse(input).data ?? {};
  if (name === 'Bash' && command !== undefined)
    return commandAsk(`Run this command?${description ? ` ${oneLine(description, 300)}` : ''}`, command);
  if (name === 'apply_patch' && command !== undefined) {
    const files = patchedFiles(command, cwd);
    const [file] = files;
    return permissionAsk(`Change ${oneLine(files.join(', '), 300) || 'files'}?`, {
      detail: { format: 'diff', text: command },
      tool: { name: 'edit', ...(files.length === 1 && { subject: file }) },
      ...(file && { location: { file } }),
    });
  }
  const detail = { format: 'text', text: JSON.stringify(input ?? {}, undefined, 2) } as const;
  return permissionAsk(`Use ${name}?`, { detail, tool: { name } });
}

function toolCall({ tool_name: name, tool_input: input, cwd }: Hook): { text: string; edits?: string } {
  const command = commandSchema.safeParse(input).data?.command;
  if (command === undefined) return { text: name };
  if (name !== 'apply_patch') return { text: `Run ${oneLine(command)}` };
  const files = patchedFiles(command, cwd);
  return { text: `Edit ${oneLine(files.join(', '))}`, edits: files.at(-1) };
}

function read(hook: Hook): Signal[] {
  if (hook.hook_event_name === 'PermissionRequest') return [{ type: 'asked', ask: permission(hook) }];
  if (hook.hook_event_name === 'PreToolUse' && hook.tool_use_id)
    return [{ type: 'tool', id: hook.tool_use_id, ...toolCall(hook) }];
  if (hook.agent_id) return [];
  switch (hook.hook_event_name) {
    case 'UserPromptSubmit':
      return [
        { type: 'conversation', id: hook.session_id, transcript: hook.transcript_path ?? undefined },
        { type: 'turn-began', prompt: hook.prompt, id: hook.turn_id },
      ];
    case 'Stop':
      return [
        ...(hook.last_assistant_message ? [{ type: 'message', text: hook.last_assistant_message } as const] : []),
        // The offer to implement a plan comes after Stop.
        { type: 'turn-ended', mayAsk: true },
      ];
    case 'PostCompact':
      return hook.trigger === 'manual' ? [{ type: 'compacted' }] : [];
    default:
      return [];
  }
}

export const hooks: Cli['hooks'] = {
  read(_channel, body) {
    const { data } = hookSchema.safeParse(body);
    return data ? read(data) : [];
  },
  answer(_body, reply) {
    const message = (reply.kind === 'deny' && reply.message) || 'The user declined this.';
    const decision = reply.kind === 'allow' ? { behavior: 'allow' } : { behavior: 'deny', message };
    return { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } };
  },
};
