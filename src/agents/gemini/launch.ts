import { join } from 'node:path';
import { stringify } from 'smol-toml';
import * as z from 'zod';
import { paragraphs } from '../../base/text';
import { TASK_SERVER } from '../../core/opinions/tools';
import type { PermissionMode } from '../../core/task/spec';
import type { AgentOptions } from '../../engine/ports/agents';
import type { Files, Place } from '../../engine/ports/executor';
import type { CliLaunch, LaunchContext, OneShotMode } from '../cli';
import { askForJson, jsonIn } from '../one-shot';
import { geminiHome, noUpdates, writeToolSettings } from './settings';
import { projectName, readJson } from './transcript';
import { inheritedTrust } from './trust';
import { literal } from './typing';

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

export async function launch(start: LaunchContext, place: Place): Promise<CliLaunch> {
  const { options, resume, env } = start;
  const home = geminiHome(env, place);
  if (start.tools) await writeToolSettings(place.files, start.cwd, start.tools);
  const { allowTools: allow, denyTools: deny } = options;
  const rules = policy({ allow, deny, commands: start.allowCommands, server: start.tools && TASK_SERVER });
  const policies = rules ? [join(start.folder, POLICY_FILE), ...(await userPolicies(place.files, home))] : [];
  const trust = place.sandbox ? undefined : await inheritedTrust(start, home, place);
  const updates = noUpdates(start.folder);
  const preface = paragraphs(start.guidance, options.instructions);
  // Gemini CLI starts again with the same arguments once a folder is trusted. It would run a prompt given here twice,
  // and refuse a --session-id as already used.
  return {
    args: [
      ...(resume ? [`--resume=${resume}`] : []),
      ...(options.model ? [`--model=${options.model}`] : []),
      '--screen-reader=false',
      `--approval-mode=${approvalModes[options.permissions] ?? 'default'}`,
      ...start.folders.map((folder) => `--include-directories=${folder}`),
      ...policies.map((path) => `--policy=${path}`),
      ...options.args,
    ],
    env: {
      // In an editor's terminal it offers to install an extension, and sends its diffs there instead of asking.
      ...{ TERM_PROGRAM: undefined, GEMINI_CLI_IDE_SERVER_PORT: undefined, GEMINI_CLI_IDE_WORKSPACE_PATH: undefined },
      ...trust?.env,
      ...updates.env,
    },
    files: { ...(rules && { [POLICY_FILE]: rules }), ...trust?.files, ...updates.files },
    tookPrompt: false,
    facts: { home },
    // The system prompt can only be replaced as a whole.
    ...(preface && { preface }),
  };
}

const POLICY_FILE = 'policy.toml';
const SHELL_TOOL = 'run_shell_command';
/** A tool's name, or the shell tool with the start of a command: `run_shell_command(git push)`. */
const TOOL_RULE = /^(?:([\w*.-]+)|run_shell_command\((.+)\))$/s;

/** Within the user's tier the highest priority wins, so their own refusals outrank what a task allows. */
const allowed = { decision: 'allow', priority: 0, modes: ['default', 'autoEdit'] };
const denied = { decision: 'deny', priority: 999 };

const isToolRule = (rule: string): boolean => TOOL_RULE.test(rule);

function matcher(rule: string) {
  const [, toolName, commandPrefix] = TOOL_RULE.exec(rule) ?? [];
  return toolName ? { toolName } : { toolName: SHELL_TOOL, commandPrefix };
}

/** Gemini CLI judges each part of a compound command by itself. One with quotes in it cannot be split safely. */
const partsOf = (command: string): string[] =>
  /['"`\\]/.test(command) ? [command] : [...new Set([command, ...command.split(/&&|\|\||[;|\n]/)])];

/** The text of a policy file, or nothing if there are no rules. */
function policy(rules: Partial<Record<'allow' | 'deny' | 'commands', readonly string[]>> & { server?: string }) {
  const { allow = [], deny = [], commands = [], server } = rules;
  const prefixes = commands
    .flatMap(partsOf)
    .map((part) => part.trim())
    .filter(Boolean);
  const rule = [
    ...allow.map((text) => ({ ...matcher(text), ...allowed })),
    ...prefixes.map((commandPrefix) => ({ toolName: SHELL_TOOL, commandPrefix, ...allowed })),
    ...(server ? [{ mcpName: server, toolName: '*', decision: 'allow', priority: 100 }] : []),
    ...deny.map((text) => ({ ...matcher(text), ...denied })),
  ];
  return rule.length > 0 ? stringify({ rule }) : undefined;
}

const policyPathsSchema = z.object({ policyPaths: z.array(z.string()).min(1) });

/** `--policy` takes the place of the user's own policies, unless they are named too. */
async function userPolicies(files: Files, home: string): Promise<string[]> {
  const settings = await readJson(files, join(home, 'settings.json'), policyPathsSchema);
  return settings?.policyPaths ?? [join(home, 'policies')];
}

const resultSchema = z.object({
  response: z.string().optional(),
  error: z.object({ message: z.string(), code: z.number().optional().catch(undefined) }).optional(),
});

export const oneShot: OneShotMode = {
  invoke: ({ prompt, schema, model, folder }) => ({
    args: [
      // It will not run without a terminal in a folder that is not trusted. This folder is our own, and empty.
      '--skip-trust',
      '--output-format=json',
      // Without a model, a further call is spent on picking one.
      `--model=${model ?? 'flash'}`,
      `--policy=${join(folder, POLICY_FILE)}`,
      '--extensions=none',
      '--allowed-mcp-server-names=none',
    ],
    // It writes a report of each failure, with the prompt, to the temporary folder.
    env: { TMPDIR: folder, TEMP: folder, TMP: folder },
    files: { [POLICY_FILE]: policy({ deny: ['*'] }) ?? '' },
    stdin: literal(askForJson(prompt, schema)),
  }),

  answer({ stdout, stderr }) {
    // A failure comes on stderr, after a stack trace.
    const json = stdout.trim() ? stdout : stderr.slice(stderr.lastIndexOf('\n{\n') + 1);
    const { response, error } = resultSchema.safeParse(jsonIn(json)).data ?? {};
    // The code is an HTTP status or, below those, its own exit code.
    if (error) throw new Error(`${error.message}${(error.code ?? 0) >= 400 ? ` (status ${error.code})` : ''}`);
    return response && jsonIn(response);
  },

  // It saves every call as a conversation of the folder that it ran in.
  async tidy(folder, env, place) {
    const home = geminiHome(env, place);
    const name = await projectName(place, home, folder);
    if (!name) return;
    for (const kept of ['tmp', 'history']) await place.files.remove(join(home, kept, name));
  },
};
