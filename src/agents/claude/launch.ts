import { randomUUID } from 'node:crypto';
import { join, win32 } from 'node:path';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { lastLine, paragraphs, parseJson } from '../../base/text';
import { TASK_SERVER } from '../../core/opinions/tools';
import type { PermissionMode } from '../../core/task/spec';
import type { AgentOptions } from '../../engine/ports/agents';
import type { Place } from '../../engine/ports/executor';
import { HOOK_URL_PLACEHOLDER } from '../../engine/ports/sessions';
import type { CliLaunch, LaunchContext, OneShotMode } from '../cli';
import { findProgram } from '../program';
import { claudeHome, SESSION_SETTINGS, SESSION_VARIABLES, settingsIn } from './settings';
import { recordedCost } from './transcript';

const MODES: Record<PermissionMode, string> = {
  ask: 'manual',
  edits: 'acceptEdits',
  plan: 'plan',
  auto: 'auto',
  bypass: 'bypassPermissions',
};

const NOTED_EVENTS = [
  'UserPromptSubmit',
  'PreToolUse',
  'PostToolUse',
  'PostToolUseFailure',
  'Stop',
  'StopFailure',
  'Interrupt',
  'PostCompact',
];
/** A question can wait overnight. After this the dialog is still there, and is answered on the screen. */
const ANSWER_SECONDS = 86_400;
const NOTE_SECONDS = 10;

/** Nothing asks at start-up, and Claude Code's own sandbox is not nested in Drover's. */
const IN_A_SANDBOX = {
  skipDangerousModePermissionPrompt: true,
  enableAllProjectMcpServers: true,
  sandbox: { enabled: false },
};

/** Work in a worktree of its own making would be outside the task's. */
const OWN_WORKTREES = ['EnterWorktree', 'Agent(isolation:worktree)'];

/** Drover follows the session by these, so a task's own arguments may not take them over. */
const RESERVED_ARGS =
  /^(--(settings|session-id|resume|continue|print|permission-mode|background|bg|worktree|ax-screen-reader)(=|$)|-[rcpw]$)/;

/** Set when Drover was itself started by Claude Code, where they would make this one a nested session. */
const inheritedVariables = {
  CLAUDECODE: undefined,
  CLAUDE_CODE_ENTRYPOINT: undefined,
  CLAUDE_CODE_SSE_PORT: undefined,
  CLAUDE_CODE_CHILD_SESSION: undefined,
};

export const refusals = (
  { args, permissions, sandbox, executor }: AgentOptions,
  env: Environment,
  { user }: Place,
): string[] => [
  ...args
    .filter((arg) => RESERVED_ARGS.test(arg))
    .map((arg) => `Claude Code cannot be given ${arg} in args, since Drover needs that choice to follow the session.`),
  ...(permissions === 'bypass' && user.isRoot && !sandbox && !executor && !env.IS_SANDBOX
    ? ['Claude Code refuses to bypass permissions as root. Run Drover as another user, or choose other permissions.']
    : []),
];

export async function launch(start: LaunchContext, place: Place): Promise<CliLaunch> {
  const { options, folder, resume, env, tools } = start;
  const home = claudeHome(env, place);
  const id = resume ?? randomUUID();
  const theirs = (await settingsIn(place.files, home, start.cwd)).statusLine;
  const status = statusCommand(start.hookCommand, theirs?.command, theirs && (await hookShell(env, place)));
  const instructions = paragraphs(start.guidance, options.instructions);
  const settings = {
    ...SESSION_SETTINGS,
    hooks: hookSettings(start.hookCommand),
    statusLine: { ...theirs, type: 'command', command: status },
    permissions: {
      // With only the user's own default, it stops to offer a change to that.
      defaultMode: 'default',
      allow: [
        ...options.allowTools,
        ...start.allowCommands.flatMap(exactly),
        ...(tools ? [`mcp__${TASK_SERVER}`] : []),
      ],
      deny: [...options.denyTools, ...OWN_WORKTREES],
      // This gives access to files alone. --add-dir would load a folder's skills too, and so asks for trust each time.
      additionalDirectories: start.folders,
    },
    ...(place.sandbox && IN_A_SANDBOX),
  };
  const billed = Boolean(
    env.ANTHROPIC_API_KEY ?? env.ANTHROPIC_AUTH_TOKEN ?? env.CLAUDE_CODE_USE_BEDROCK ?? env.CLAUDE_CODE_USE_VERTEX,
  );
  return {
    args: [
      `--permission-mode=${MODES[options.permissions]}`,
      `--settings=${join(folder, 'claude-settings.json')}`,
      resume ? `--resume=${id}` : `--session-id=${id}`,
      ...(options.model ? [`--model=${options.model}`] : []),
      ...(instructions ? [`--append-system-prompt-file=${join(folder, 'instructions.md')}`] : []),
      ...(tools ? [`--mcp-config=${join(folder, 'claude-mcp.json')}`] : []),
      ...options.args,
    ],
    // While no engine runs a call has to wait, and after two minutes the model would go on without its answer.
    env: { ...inheritedVariables, ...SESSION_VARIABLES, ...(tools && { CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS: '0' }) },
    files: {
      'claude-settings.json': JSON.stringify(settings),
      'instructions.md': instructions,
      ...(tools && {
        'claude-mcp.json': JSON.stringify({
          mcpServers: { [TASK_SERVER]: { command: tools.command, args: tools.args, alwaysLoad: true } },
        }),
      }),
    },
    facts: {
      home,
      id,
      costBasis: billed ? 'reported' : 'equivalent',
      costBefore: String(resume ? await recordedCost(place.files, home, start.cwd, resume) : 0),
    },
    // On the command line a prompt would show in the process list, and could start a slash command.
    tookPrompt: false,
  };
}

/** In a rule `*` matches anything, which would allow far more than the one command. */
const exactly = (command: string): string[] =>
  command.includes('*') ? [] : [`Bash(${command.replace(/[\\()]/g, '\\$&')})`];

function hookSettings(hookCommand: string): object {
  const secret = { headers: { 'x-drover-secret': '$DROVER_HOOK_SECRET' }, allowedEnvVars: ['DROVER_HOOK_SECRET'] };
  const http = (path: string, timeout: number) => [
    { hooks: [{ type: 'http', url: `${HOOK_URL_PLACEHOLDER}/${path}`, ...secret, timeout }] },
  ];
  return {
    ...Object.fromEntries(NOTED_EVENTS.map((event) => [event, http('note/hook', NOTE_SECONDS)])),
    PermissionRequest: http('hold/hook', ANSWER_SECONDS),
    // This one is never sent over HTTP.
    SessionStart: [{ hooks: [{ type: 'command', command: `${hookCommand} note hook`, timeout: NOTE_SECONDS }] }],
  };
}

/** Only the status line is told the cost. Ours replaces the user's, so it hands the same input on to theirs. */
export function statusCommand(hookCommand: string, theirs?: string, shell?: 'bash' | 'powershell'): string {
  const ours = `${hookCommand} note status`;
  if (!theirs) return ours;
  if (shell === 'bash')
    return `input=$(cat); printf '%s\\n' "$input" | ${ours}; printf '%s\\n' "$input" | (\n${theirs}\n)`;
  // A program in a script block is given none of the block's input, so only a script that reads it gets one.
  const reader = /\$input\b/i.test(theirs) ? `& {\n${theirs}\n}` : theirs;
  const encoding = '$OutputEncoding = [Text.UTF8Encoding]::new($false)';
  return `${encoding}; $status = $input | Out-String; $status | ${ours}; $status | ${reader}`;
}

/** On Windows it runs commands in Git Bash, which it looks for beside git, or else in PowerShell. */
async function hookShell(env: Environment, place: Place): Promise<'bash' | 'powershell'> {
  if (place.platform !== 'win32' || env.CLAUDE_CODE_GIT_BASH_PATH) return 'bash';
  const git = (await findProgram('git', env, place))?.path;
  const beside = git ? ['../..', '../../..'].map((up) => win32.join(git, up, 'bin', 'bash.exe')) : [];
  const paths = ['C:\\Program Files\\Git\\bin\\bash.exe', ...beside];
  return (await Promise.all(paths.map((path) => place.files.exists(path)))).includes(true) ? 'bash' : 'powershell';
}

const resultSchema = z.object({
  is_error: z.boolean(),
  result: z.string().default(''),
  structured_output: z.unknown().optional(),
});

export const oneShot: OneShotMode = {
  invoke: ({ prompt, schema, model }) => ({
    args: [
      ...['--print', '--output-format=json'],
      schema ? `--json-schema=${JSON.stringify(schema)}` : '--system-prompt=Be brief.',
      ...['--tools', '', '--strict-mcp-config', '--disable-slash-commands', '--no-session-persistence'],
      ...['--permission-mode=dontAsk', `--settings=${JSON.stringify({ disableAllHooks: true })}`],
      ...(model ? [`--model=${model}`] : []),
    ],
    // It would retry a refused key for three minutes. One retry lets it refresh a login.
    env: { ...inheritedVariables, ...SESSION_VARIABLES, ...(!schema && { CLAUDE_CODE_MAX_RETRIES: '1' }) },
    stdin: prompt,
  }),
  answer({ stdout, stderr }) {
    const result = resultSchema.safeParse(parseJson(stdout)).data;
    // An API error has the subtype "success" and can exit with 0.
    if (!result || result.is_error) throw new Error(result?.result ?? (lastLine(stderr) || 'it printed no result'));
    return result.structured_output ?? parseJson(result.result);
  },
};
