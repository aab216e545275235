import * as z from 'zod';
import { hasCode } from '../../base/errors';
import type { McpServer, RepoSettings, SetupEntry } from '../task/spec';
import { decodeTaskFile } from './decode';
import { parseSource } from './document';
import { defaultsFields, withoutExtensions, type Defaults } from './fields';
import { invalidTask, MAX_PROBLEMS, validate, type Problem } from './problem';
import { byName, either, group, keyword, listOf, meant, name, text, verbatim } from './values';

export interface RepoConfig {
  readonly defaults: Defaults;
  readonly settings: RepoSettings;
  readonly mcpServers: Readonly<Record<string, McpServer>>;
}

export const noRepoConfig: RepoConfig = { defaults: {}, settings: { copy: [], scripts: {} }, mcpServers: {} };

const mcpServer = group({
  command: name.optional().describe('The program of a stdio server, started in the workspace without a shell.'),
  args: listOf('an argument', verbatim).optional().describe("The program's arguments."),
  env: byName(verbatim).optional().describe("The program's variables. ${NAME} is filled in from the task's."),
  url: name
    .refine((url) => /^(https?:\/\/|\$\{)/i.test(url), 'This must start with http:// or https://.')
    .optional()
    .describe('The address of a streamable HTTP server.'),
  headers: byName(verbatim).optional().describe("HTTP headers. ${NAME} is filled in from the task's variables."),
  type: keyword(['stdio', 'http', 'streamable-http']).optional().describe('Not needed: "command" or "url" says it.'),
}).transform(({ command, args, env, url, headers, type }, context): McpServer => {
  const stdio = [command, args, env].some((field) => field !== undefined) || type === 'stdio';
  const http = [url, headers].some((field) => field !== undefined) || (type !== undefined && type !== 'stdio');
  if (command !== undefined && !http) return { command, args: args ?? [], env: env ?? {} };
  if (url !== undefined && !stdio) return { url, headers: headers ?? {} };
  context.addIssue('Give either "command" (with "args" and "env") or "url" (with "headers").');
  return z.NEVER;
});

/** Parentheses keep a line's `;` or `||` from hiding the failure of the line before. */
const inOneShell = (lines: readonly string[]): string =>
  lines.map((line) => (lines.length > 1 && /[;|\n]/.test(line) ? `(${line.trim()})` : line)).join(' && ');

const input = name.refine(
  (path) => !/^([/\\]|[a-z]:)/i.test(path) && !path.split(/[/\\]/).includes('..'),
  'Name a path inside the repository, from its top.',
);

const setupEntry = either('a command, or "run" with "inputs"', [
  text.transform((run): SetupEntry => ({ run })),
  group(
    {
      run: text.describe('The command.'),
      inputs: listOf('a file or a pattern', input)
        .refine((paths) => paths.length > 0, 'Name the files that the command reads, or leave "inputs" out.')
        .optional()
        .describe('The files that decide what it makes. While they are the same, that is copied instead.'),
    },
    { ...meant('run', 'command', 'cmd'), ...meant('inputs', 'key', 'files', 'cache') },
  ),
]);

/** Commands without `inputs` that follow each other share a shell, so that `cd` and `export` last. */
function setupOf(written: readonly SetupEntry[]): Pick<RepoSettings, 'setup' | 'setupEntries'> {
  const groups: SetupEntry[][] = [];
  for (const entry of written) {
    const last = groups.at(-1);
    if (last && !last[0]?.inputs && !entry.inputs) last.push(entry);
    else groups.push([entry]);
  }
  const join = (entries: readonly SetupEntry[]) => inOneShell(entries.map(({ run }) => run));
  const setupEntries = groups.map((entries) => ({ ...entries[0], run: join(entries) }));
  return {
    ...(written.length > 0 && { setup: join(written) }),
    ...(written.some(({ inputs }) => inputs) && { setupEntries }),
  };
}

export const configFields = group(
  {
    defaults: defaultsFields.nullish().describe('Fields for each task that does not set them itself.'),
    setup: listOf('a command', setupEntry)
      .nullish()
      .describe('Makes a new worktree ready. It must succeed before the first step.'),
    teardown: listOf('a command', text)
      .transform(inOneShell)
      .nullish()
      .describe('Runs in a worktree before it is removed.'),
    copy: listOf('a pattern', name).nullish().describe('Ignored files, such as .env, to copy into each worktree.'),
    scripts: byName(text).nullish().describe('Named commands, for a task\'s menu and for "run: {script: NAME}".'),
    mcpServers: byName(mcpServer).nullish().describe('The servers that "mcp" steps can call.'),
  },
  {
    ...Object.fromEntries(Object.keys(defaultsFields.shape).map((key) => [key, 'It goes under "defaults".'])),
    tasks: 'Tasks go in a file of their own, such as .drover/tasks/tonight.yaml.',
  },
);

export function inspectRepoConfig(text: string, name: string): { config?: RepoConfig; problems: readonly Problem[] } {
  const { value, faults, problem } = parseSource({ text, name });
  if (faults.length > 0) return { problems: faults };
  const problems: Problem[] = [];
  const top = typeof value === 'object' && value && !Array.isArray(value) ? withoutExtensions(value) : (value ?? {});
  const written = validate(configFields, top, (path, message) => {
    if (problems.length < MAX_PROBLEMS) problems.push(problem(path, message));
  });
  if (!written) return { problems };
  const { defaults, setup, teardown, copy, scripts, mcpServers } = written;
  const settings = { ...setupOf(setup ?? []), ...(teardown && { teardown }), copy: copy ?? [], scripts: scripts ?? {} };
  return { config: { defaults: defaults ?? {}, settings, mcpServers: mcpServers ?? {} }, problems };
}

export function readRepoConfig(text: string, name: string): RepoConfig {
  const { config, problems } = inspectRepoConfig(text, name);
  if (!config) throw invalidTask(problems);
  return config;
}

/** A repository with no such file has the defaults, also where `.drover` is itself a file. */
export async function loadRepoConfig(path: string, read: (path: string) => Promise<Uint8Array>): Promise<RepoConfig> {
  try {
    return readRepoConfig(decodeTaskFile(await read(path), path), path);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return noRepoConfig;
    throw error;
  }
}
