import * as z from 'zod';
import { choiceText } from '../../core/question/answers';
import type { Reply } from '../../core/question/question';
import type { Trouble } from '../../core/session/reading';
import type { Cli, Origin, Signal } from '../cli';
import type { BackgroundWork } from '../screen/screen';
import { askingOf, callKey, toolInputSchema, toolSignal } from './tools';
import { costSignal } from './transcript';

const text = z.string().optional().catch(undefined);

const eventSchema = z.object({
  hook_event_name: z.string(),
  session_id: z.string(),
  ...{ transcript_path: text, source: text, prompt: text, prompt_id: text, agent_id: text },
  ...{ last_assistant_message: text, error: text, error_details: text, tool_use_id: text },
  tool_name: z.string().default(''),
  tool_input: toolInputSchema.catch({}),
  background_tasks: z.array(z.object({ type: text, status: text })).catch([]),
});
type HookEvent = z.output<typeof eventSchema>;

const statusSchema = z.object({
  session_id: z.string(),
  model: z.object({ id: z.string() }).optional(),
  cost: z.object({ total_cost_usd: z.number().nonnegative() }),
  context_window: z.object({ used_percentage: z.number().nullish() }).optional(),
});

const TROUBLES: Readonly<Record<string, Trouble['kind']>> = {
  rate_limit: 'limit',
  authentication_failed: 'login',
  billing_error: 'credit',
};

export const hooks: Cli['hooks'] = { read: readHook, answer: answerHook };

function readHook(channel: string, body: unknown, origin: Origin): Signal[] {
  if (channel === 'status') return readStatus(body, origin);
  const event = eventSchema.safeParse(body).data;
  return event ? readEvent(event, body, origin) : [];
}

function readStatus(body: unknown, origin: Origin): Signal[] {
  const status = statusSchema.safeParse(body).data;
  if (!status) return [];
  const percent = status.context_window?.used_percentage;
  return [
    costSignal(status.session_id, status.cost.total_cost_usd, origin),
    ...(typeof percent === 'number' ? [{ type: 'context', percent } as const] : []),
  ];
}

function readEvent(event: HookEvent, body: unknown, { cwd }: Origin): Signal[] {
  const call = { name: event.tool_name, input: event.tool_input };
  const conversation = { type: 'conversation', id: event.session_id, transcript: event.transcript_path } as const;
  switch (event.hook_event_name) {
    case 'SessionStart':
      if (event.source === 'clear') return [{ type: 'cleared' }];
      if (event.source === 'resume') return [conversation, { type: 'ready' }];
      return event.source === 'startup' ? [{ type: 'ready' }] : [];
    case 'UserPromptSubmit': {
      const prompt = event.prompt?.startsWith('<task-notification>') ? undefined : event.prompt;
      return [conversation, { type: 'turn-began', prompt, id: event.prompt_id }];
    }
    case 'PreToolUse':
      return event.tool_use_id ? [toolSignal(event.tool_use_id, call, cwd)] : [];
    case 'PostToolUse':
    case 'PostToolUseFailure':
      return [{ type: 'call-ended', call: callKey(call) }];
    case 'PermissionRequest': {
      const ask = askingOf(call, cwd);
      return [{ type: 'asked', ask, call: callKey(call), keep: ask.kind === 'permission' ? {} : body }];
    }
    case 'Stop':
      return [
        { type: 'message', text: event.last_assistant_message ?? '' },
        { type: 'turn-ended', background: backgroundOf(event) },
      ];
    case 'Interrupt':
      return event.agent_id ? [] : [{ type: 'turn-ended', interrupted: true, mayAsk: true }];
    case 'StopFailure': {
      const said = event.last_assistant_message ?? event.error_details ?? event.error ?? 'The request failed.';
      const complaint = { text: said, kind: TROUBLES[event.error ?? ''] };
      // Whether it will carry on by itself, or opens a menu, shows only on the screen.
      const ended = { type: 'turn-ended', mayAsk: true } as const;
      return event.agent_id ? [] : [{ type: 'complaint', complaint }, ended];
    }
    case 'PostCompact':
      return [{ type: 'compacted' }];
    default:
      return [];
  }
}

function backgroundOf({ background_tasks }: HookEvent): BackgroundWork | undefined {
  const running = background_tasks.filter(({ status = 'running' }) => ['running', 'pending'].includes(status));
  const shells = running.filter(({ type }) => type === 'shell' || type === 'monitor').length;
  return running.length > 0 ? { shells, agents: running.length - shells } : undefined;
}

const keptSchema = z.object({ tool_name: text, tool_input: z.record(z.string(), z.unknown()).optional() });

function answerHook(body: unknown, reply: Reply): unknown {
  return {
    hookSpecificOutput: { hookEventName: 'PermissionRequest', decision: decide(keptSchema.parse(body), reply) },
  };
}

function decide({ tool_name, tool_input }: z.output<typeof keptSchema>, reply: Reply): object {
  if (reply.kind === 'deny') return { behavior: 'deny', message: reply.message || 'The user said no.' };
  if (reply.kind === 'choices') {
    const { questions } = toolInputSchema.parse(tool_input ?? {});
    // Words in answer to a permission or a plan are never a yes.
    if (!questions) return { behavior: 'deny', message: reply.choices.map(choiceText).join('\n') };
    const answers = questions.map(
      ({ question }, index) => [question, choiceText(reply.choices[index] ?? { labels: [] })] as const,
    );
    return { behavior: 'allow', updatedInput: { ...tool_input, answers: Object.fromEntries(answers) } };
  }
  if (tool_name !== 'ExitPlanMode') return { behavior: 'allow', updatedInput: tool_input };
  // Claude Code ignores a bare "allow" for a plan; the input has to be echoed back.
  const updatedPermissions = [{ type: 'setMode', mode: 'acceptEdits', destination: 'session' }];
  return { behavior: 'allow', updatedInput: tool_input, updatedPermissions };
}
