import { join } from 'node:path';
import { paragraphs } from '../../base/text';
import type { PermissionMode } from '../../core/task/spec';
import type { AgentOptions } from '../../engine/ports/agents';
import type { CliLaunch, Start } from '../cli';
import { geminiHome } from './home';
import { isToolRule, policy, POLICY_FILE, userPolicies } from './policy';

const approvalModes: Partial<Record<PermissionMode, string>> = {
  ask: 'default',
  edits: 'auto_edit',
  plan: 'plan',
  bypass: 'yolo',
};

/** Drover follows the session by these, or has a field for them. */
const RESERVED_ARGS =
  /^(--(approval-mode|yolo|prompt|prompt-interactive|resume|session-id|worktree|screen-reader|acp)(=|$)|-[ypirw]$)/;

export const refusals = ({ permissions, allowTools, denyTools, args }: AgentOptions): string[] => [
  ...args
    .filter((arg) => RESERVED_ARGS.test(arg))
    .map(
      (arg) =>
        `Gemini CLI cannot be given ${arg} in args: Drover sets how it starts, and "permissions" what it may do.`,
    ),
  ...(approvalModes[permissions]
    ? []
    : [`Gemini CLI has no review of its own for "permissions: ${permissions}". Use ask, edits, plan or bypass.`]),
  ...[...allowTools, ...denyTools]
    .filter((rule) => !isToolRule(rule))
    .map(
      (rule) => `Gemini CLI has no tool rule "${rule}". Give a tool's name, or run_shell_command(START OF A COMMAND).`,
    ),
];

export async function launch(start: Start): Promise<CliLaunch> {
  const { options, resume, env } = start;
  const rules = policy({ allow: options.allowTools, deny: options.denyTools, commands: start.allowCommands });
  const policies = rules ? [join(start.folder, POLICY_FILE), ...(await userPolicies(env))] : [];
  const preface = paragraphs(start.guidance, options.instructions);
  // Gemini CLI starts again with the same arguments once a folder is trusted. It would run a prompt given here twice,
  // and refuse a --session-id as already used.
  return {
    args: [
      ...(resume ? [`--resume=${resume}`] : []),
      ...(options.model ? [`--model=${options.model}`] : []),
      `--approval-mode=${approvalModes[options.permissions] ?? 'default'}`,
      ...start.folders.map((folder) => `--include-directories=${folder}`),
      ...policies.map((path) => `--policy=${path}`),
      ...options.args,
    ],
    // In an editor's terminal it offers to install an extension, and sends its diffs there instead of asking.
    env: { TERM_PROGRAM: undefined, GEMINI_CLI_IDE_SERVER_PORT: undefined, GEMINI_CLI_IDE_WORKSPACE_PATH: undefined },
    files: rules ? { [POLICY_FILE]: rules } : {},
    tookPrompt: false,
    facts: { home: geminiHome(env) },
    // The system prompt can only be replaced as a whole.
    ...(preface && { preface }),
  };
}
