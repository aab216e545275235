import { join } from 'node:path';
import * as z from 'zod';
import { paragraphs, parseJson } from '../../base/text';
import { TASK_SERVER, TOOL_WAIT_MS } from '../../core/opinions/tools';
import type { PermissionMode } from '../../core/task/spec';
import type { AgentOptions } from '../../engine/ports/agents';
import type { Place } from '../../engine/ports/executor';
import type { CliLaunch, LaunchContext, OneShotMode } from '../cli';
import { askForJson, jsonIn } from '../one-shot';
import { escalationAdvice, writeRules } from './allowed-commands';
import { hookHandlers } from './hooks';
import { codexHome, configIn, SESSION_SETTINGS } from './settings';
import { command } from './typing';

type Value = string | number | boolean | readonly Value[] | { readonly [key: string]: Value };

/** Arguments that change settings for one run. */
const overrides = (settings: Readonly<Record<string, Value>>): string[] =>
  Object.entries(settings).flatMap(([key, value]) => ['-c', `${key}=${inlineToml(value)}`]);

function inlineToml(value: Value): string {
  // A JSON string is a TOML string, but for DEL and halves of surrogate pairs.
  if (typeof value === 'string') return JSON.stringify(value.replace(/[\x7f\p{Surrogate}]/gu, ''));
  if (typeof value !== 'object') return String(value);
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(',')}]`;
  const pairs = Object.entries(value).map(([key, inner]) => `${inlineToml(key)}=${inlineToml(inner)}`);
  return `{${pairs.join(',')}}`;
}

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

/** Drover's sandbox takes the place of Codex's own, and holds whatever a hook runs. */
const IN_A_SANDBOX = [...permissionArgs.bypass, '--dangerously-bypass-hook-trust'];

/** Drover follows the session by these, or has a field for them, and Codex takes none of them twice. */
const RESERVED_ARGS =
  /^(--(sandbox|ask-for-approval|approve-for-me|dangerously-bypass-approvals-and-sandbox|no-daemon|cd|worktree|cloud|remote|last)(=|$)|-[saC]$)/;

export const refusals = (options: AgentOptions): string[] => [
  ...(['allowTools', 'denyTools'] as const)
    .filter((field) => options[field].length > 0)
    .map((field) => `Codex takes no tool rules for a single run. Remove "${field}", or put them in ~/.codex/rules.`),
  ...(options.sandbox && options.permissions === 'ask'
    ? ['Codex asks only by way of its own sandbox, which cannot run inside another. Remove "permissions" or "sandbox".']
    : []),
  ...options.args
    .filter((arg) => RESERVED_ARGS.test(arg))
    .map((arg) => `Codex cannot be given ${arg} in args: Drover sets where it runs, and "permissions" what it may do.`),
];

export async function launch(start: LaunchContext, place: Place): Promise<CliLaunch> {
  const { options, resume, env, tools } = start;
  const unsandboxed = options.permissions === 'bypass' || place.sandbox ? [] : start.allowCommands;
  if (start.ownsFolder) await writeRules(place.files, start.cwd, unsandboxed);
  const instructions = paragraphs(start.guidance, ...escalationAdvice(unsandboxed), options.instructions);
  const fits = Buffer.byteLength(instructions) <= MAX_INSTRUCTIONS_BYTES;
  const home = codexHome(env, place);
  const developerInstructions = paragraphs((await configIn(place.files, home)).developer_instructions, instructions);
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
      ...(options.sandbox || (place.sandbox && options.permissions !== 'ask')
        ? IN_A_SANDBOX
        : permissionArgs[options.permissions]),
      // A read-only sandbox reads everywhere, and Codex will not start if it is given folders to write.
      ...(options.permissions === 'ask' ? [] : start.folders.map((folder) => `--add-dir=${folder}`)),
      ...overrides({
        ...SESSION_SETTINGS,
        ...(tools && {
          [`mcp_servers.${TASK_SERVER}`]: {
            ...{ command: tools.command, args: tools.args, env_vars: tools.variables, required: true },
            ...{
              default_tools_approval_mode: 'approve',
              startup_timeout_sec: 120,
              tool_timeout_sec: TOOL_WAIT_MS / 1000,
            },
          },
        }),
        ...(instructions && fits && { developer_instructions: developerInstructions }),
        ...Object.fromEntries(handlers.map(({ event, handler }) => [`hooks.${event}`, [{ hooks: [handler] }]])),
      }),
      ...options.args,
    ],
    // Without colours it draws no frame round its input box, and a placeholder looks like typed text.
    env: { NO_COLOR: undefined },
    // On the command line a prompt that starts with `!` is run by the shell, and any prompt shows in `ps`.
    tookPrompt: false,
    facts: { home },
    // A resumed conversation remembers its mode, which is no longer Plan once a plan has been accepted.
    ...(options.permissions === 'plan' && !resume && { opening: [command('plan')] }),
    ...(!fits && { preface: instructions }),
  };
}

const SCHEMA_FILE = 'schema.json';
/** Codex has no switch for all tools. With these off, what is left can do nothing in a read-only sandbox. */
const TOOL_FEATURES = [
  'shell_tool',
  'unified_exec',
  'view_image',
  'multi_agent',
  'sleep_tool',
  'goals',
  'apps',
  'plugins',
  'hooks',
];

const eventSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('item.completed'),
    item: z.object({ type: z.literal('agent_message'), text: z.string() }),
  }),
  z.object({ type: z.literal('turn.failed'), error: z.object({ message: z.string() }) }),
]);

const objectSchema = z.object({
  properties: z.record(z.string(), z.unknown()),
  required: z.array(z.string()).default([]),
  additionalProperties: z.unknown().optional(),
});

/** The API enforces a schema only if every object is closed and every property required. It refuses any other. */
function isStrict(schema: unknown): boolean {
  if (typeof schema !== 'object' || schema === null) return true;
  if ('oneOf' in schema || 'propertyNames' in schema) return false;
  const object = objectSchema.safeParse(schema).data;
  if (!object) return Object.values(schema).every(isStrict);
  const properties = Object.entries(object.properties);
  return (
    object.additionalProperties === false &&
    properties.every(([name, inner]) => object.required.includes(name) && isStrict(inner))
  );
}

export const oneShot: OneShotMode = {
  async invoke({ prompt, schema, model, folder, env }, place) {
    const servers = Object.keys((await configIn(place.files, codexHome(env, place))).mcp_servers ?? {});
    const enforced = schema && 'properties' in schema && isStrict(schema);
    return {
      args: [
        ...['exec', '--json', '--ephemeral', '--skip-git-repo-check', '--sandbox', 'read-only'],
        ...(model ? [`--model=${model}`] : []),
        ...(enforced ? ['--output-schema', join(folder, SCHEMA_FILE)] : []),
        ...overrides({
          ...Object.fromEntries(TOOL_FEATURES.map((name) => [`features.${name}`, false])),
          'agents.enabled': false,
          approval_policy: 'never',
          web_search: 'disabled',
          mcp_servers: Object.fromEntries(servers.map((name) => [name, { enabled: false }])),
        }),
        '-',
      ],
      ...(enforced && { files: { [SCHEMA_FILE]: JSON.stringify(schema) } }),
      stdin: enforced ? prompt : askForJson(prompt, schema),
    };
  },

  answer({ stdout }) {
    const last = stdout
      .split('\n')
      .map((line) => eventSchema.safeParse(parseJson(line)).data)
      .findLast((event) => event !== undefined);
    if (last?.type === 'turn.failed') throw new Error(last.error.message);
    return last && jsonIn(last.item.text);
  },
};
