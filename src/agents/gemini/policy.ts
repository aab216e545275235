import { join } from 'node:path';
import { stringify } from 'smol-toml';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { geminiHome, readJson } from './home';

export const POLICY_FILE = 'policy.toml';
const SHELL_TOOL = 'run_shell_command';
/** A tool's name, or the shell tool with the start of a command: `run_shell_command(git push)`. */
const TOOL_RULE = /^(?:([\w*.-]+)|run_shell_command\((.+)\))$/s;

/** Within the user's tier the highest priority wins, so their own refusals outrank what a task allows. */
const allowed = { decision: 'allow', priority: 0, modes: ['default', 'autoEdit'] };
const denied = { decision: 'deny', priority: 999 };

export const isToolRule = (rule: string): boolean => TOOL_RULE.test(rule);

function matcher(rule: string) {
  const [, toolName, commandPrefix] = TOOL_RULE.exec(rule) ?? [];
  return toolName ? { toolName } : { toolName: SHELL_TOOL, commandPrefix };
}

/** Gemini CLI judges each part of a compound command by itself. With quotes in it, the parts are not ours to find. */
const partsOf = (command: string): string[] =>
  /['"`\\]/.test(command) ? [command] : [...new Set([command, ...command.split(/&&|\|\||[;|\n]/)])];

/** The text of a policy file, or nothing if there are no rules. */
export function policy(rules: { allow?: readonly string[]; deny?: readonly string[]; commands?: readonly string[] }) {
  const { allow = [], deny = [], commands = [] } = rules;
  const prefixes = commands
    .flatMap(partsOf)
    .map((part) => part.trim())
    .filter(Boolean);
  const rule = [
    ...allow.map((text) => ({ ...matcher(text), ...allowed })),
    ...prefixes.map((commandPrefix) => ({ toolName: SHELL_TOOL, commandPrefix, ...allowed })),
    ...deny.map((text) => ({ ...matcher(text), ...denied })),
  ];
  return rule.length > 0 ? stringify({ rule }) : undefined;
}

/** `--policy` takes the place of the user's own policies, unless they are named too. */
export async function userPolicies(env: Environment): Promise<string[]> {
  const home = geminiHome(env);
  const settings = await readJson(join(home, 'settings.json'), z.object({ policyPaths: z.array(z.string()).min(1) }));
  return settings?.policyPaths ?? [join(home, 'policies')];
}
