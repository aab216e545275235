import { paragraphs } from '../../base/text';
import type { PermissionMode } from '../../core/task/spec';
import type { AgentOptions } from '../../engine/ports/agents';
import type { CliLaunch, Start } from '../cli';
import { paste } from '../keyboard';
import { codexHome, overrides, userConfig } from './config';
import { hookHandlers } from './hooks';

/** Linux refuses a single argument over 128 kB, and Windows a whole command line over 32 kB. */
const MAX_INSTRUCTIONS_BYTES = 20_000;

const sandboxed = (sandbox: string, reviewer: string) => [
  ...['--sandbox', sandbox, '--ask-for-approval', 'on-request'],
  // Unlike --approve-for-me, the setting outlasts a clear.
  ...overrides({ approvals_reviewer: reviewer }),
];

const permissionArgs: Record<PermissionMode, readonly string[]> = {
  ask: sandboxed('read-only', 'user'),
  edits: sandboxed('workspace-write', 'user'),
  plan: sandboxed('workspace-write', 'user'),
  auto: sandboxed('workspace-write', 'auto_review'),
  bypass: ['--dangerously-bypass-approvals-and-sandbox'],
};

/** Drover follows the session by these, or has a field for them, and Codex takes none of them twice. */
const RESERVED_ARGS =
  /^(--(sandbox|ask-for-approval|approve-for-me|dangerously-bypass-approvals-and-sandbox|no-daemon|cd|worktree|cloud|remote|last)(=|$)|-[saC]$)/;

export const refusals = (options: AgentOptions): string[] => [
  ...(['allowTools', 'denyTools'] as const)
    .filter((field) => options[field].length > 0)
    .map((field) => `Codex takes no tool rules for a single run. Remove "${field}", or put them in ~/.codex/rules.`),
  ...options.args
    .filter((arg) => RESERVED_ARGS.test(arg))
    .map((arg) => `Codex cannot be given ${arg} in args: Drover sets where it runs, and "permissions" what it may do.`),
];

export function launch(start: Start): CliLaunch {
  const { options, resume, env } = start;
  const instructions = paragraphs(start.guidance, options.instructions);
  const fits = Buffer.byteLength(instructions) <= MAX_INSTRUCTIONS_BYTES;
  const developerInstructions = paragraphs(userConfig(env).developer_instructions, instructions);
  // The hook is asked before Codex's own reviewer, and would take every decision away from it.
  const handlers = hookHandlers(start.hookCommand).filter(
    ({ event }) => event !== 'PermissionRequest' || options.permissions !== 'auto',
  );
  return {
    args: [
      ...(resume ? ['resume', resume] : []),
      // A shared daemon, and the tools that it runs, would outlive the session.
      '--no-daemon',
      ...(options.model ? [`--model=${options.model}`] : []),
      ...permissionArgs[options.permissions],
      // A read-only sandbox reads everywhere, and Codex will not start if it is given folders to write.
      ...(options.permissions === 'ask' ? [] : start.folders.map((folder) => `--add-dir=${folder}`)),
      ...overrides({
        'tui.terminal_title': ['activity', 'thread-id'],
        ...(instructions && fits && { developer_instructions: developerInstructions }),
        ...Object.fromEntries(handlers.map(({ event, handler }) => [`hooks.${event}`, [{ hooks: [handler] }]])),
      }),
      ...options.args,
    ],
    // On the command line a prompt that starts with `!` is run by the shell, and any prompt shows in `ps`.
    tookPrompt: false,
    facts: { home: codexHome(env) },
    // A resumed conversation remembers its mode, which is no longer Plan once a plan has been accepted.
    ...(options.permissions === 'plan' && !resume && { opening: [paste('/plan')] }),
    ...(!fits && { preface: instructions }),
  };
}
