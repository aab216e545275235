import { join } from 'node:path';
import stripJsonComments from 'strip-json-comments';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { parseJson } from '../../base/text';
import type { Place } from '../../engine/ports/executor';
import { homeOf, textIn } from '../program';
import { usualRefusals, type AcpRules, type AcpStart } from './rules';

const CONFIG_FILES = ['config.json', 'opencode.json', 'opencode.jsonc'];
/** A tool's name, alone or with a pattern for its command or path: `bash(git push *)`. */
const TOOL_RULE = /^([\w*-]+)(?:\((.+)\))?$/s;
const HOSTS = ['opencode.ai', 'api.anthropic.com', 'api.openai.com', 'openrouter.ai'];

const actionsSchema = z.union([z.string().transform((action) => ({ '*': action })), z.record(z.string(), z.string())]);
const configSchema = z.object({
  permission: z.record(z.string(), actionsSchema).catch({}),
  provider: z
    .record(
      z.string(),
      z
        .object({ options: z.object({ baseURL: z.string() }) })
        .nullable()
        .catch(null),
    )
    .catch({}),
});

const configFolder = (env: Environment, place: Place): string =>
  join(env.XDG_CONFIG_HOME ?? join(homeOf(env, place), '.config'), 'opencode');

/** The user's settings, then those of these folders, then those in the environment. */
async function configs(env: Environment, place: Place, folders: readonly string[] = []) {
  const paths = [configFolder(env, place), ...folders].flatMap((folder) =>
    CONFIG_FILES.map((name) => join(folder, name)),
  );
  const texts = await Promise.all(
    [...paths, env.OPENCODE_CONFIG ?? []].flat().map((path) => textIn(place.files, path)),
  );
  return [...texts, env.OPENCODE_CONFIG_CONTENT ?? '', `{"permission": ${env.OPENCODE_PERMISSION ?? '{}'}}`].flatMap(
    (text) => configSchema.safeParse(parseJson(stripJsonComments(text, { trailingCommas: true }))).data ?? [],
  );
}

/**
 * It writes and runs commands unasked, unless told otherwise. The last rule that matches wins, and a name that the
 * user has too would keep its place among theirs. So each of these has a name of its own, with stars for its end.
 */
async function permissions({ env, cwd, folders, options }: AcpStart, place: Place) {
  if (options.permissions === 'none') return { '**': 'deny' };
  const rule = (action: string) => (text: string) => {
    const [, tool = '', pattern = '*'] = TOOL_RULE.exec(text) ?? [];
    return { tool, pattern, action };
  };
  const isFree = options.permissions === 'bypass';
  const usual = isFree ? 'allow' : 'ask';
  const tools = ['edit', 'bash', 'webfetch', ...(isFree ? ['read', 'external_directory', 'doom_loop'] : [])];
  const users = (await configs(env, place.sandbox?.outside ?? place, [cwd, join(cwd, '.opencode')]))
    .flatMap(({ permission }) => Object.entries(permission))
    .flatMap(([name, actions]) => Object.entries(actions).map(([pattern, action]) => ({ name, pattern, action })));
  // The user's refusals stand, with the exceptions that follow them.
  const refusalsOf = (tool: string) =>
    users
      .filter(({ name }) => name === tool || name === '*')
      .filter((_, index, all) => all.slice(0, index + 1).some(({ action }) => action === 'deny'))
      .map(({ pattern, action }) => ({ tool, pattern, action: action === 'deny' ? action : usual }));
  const rules = [
    ...tools.map(rule(usual)),
    ...[...folders.map((each) => `external_directory(${join(each, '*')})`), ...options.allowTools].map(rule('allow')),
    ...tools.flatMap(refusalsOf),
    // Neither a question by its own tool nor a sub-agent's request reaches an ACP client. It would wait for ever.
    ...['question', ...(isFree ? [] : ['task']), ...options.denyTools].map(rule('deny')),
  ];
  const named: Record<string, Record<string, string>> = {};
  for (const { tool, pattern, action } of rules) {
    const others = Object.entries(named[`${tool}**`] ?? {}).filter(([each]) => each !== pattern);
    named[`${tool}**`] = { ...Object.fromEntries(others), [pattern]: action };
  }
  return { ...(parseJson(env.OPENCODE_PERMISSION ?? '{}') as object), ...named };
}

export const opencode: AcpRules = {
  title: 'OpenCode',
  program: 'opencode',
  install: 'npm install -g opencode-ai',
  testedVersion: '1.19.5',
  can: { reportCost: true, countTokens: true },
  commands: { init: '/init', compact: '/compact' },
  initFiles: ['AGENTS.md'],
  keyVariables: [],
  accountVariables: ['XDG_DATA_HOME', 'OPENCODE_CONFIG', 'OPENCODE_API_KEY', 'ANTHROPIC_API_KEY', 'OPENAI_API_KEY'],

  refusals: (options) => [
    ...usualRefusals('OpenCode', options, /^--(cwd|port|hostname|mdns|log-level)(=|$)/),
    ...[...options.allowTools, ...options.denyTools]
      .filter((rule) => !TOOL_RULE.test(rule))
      .map((rule) => `OpenCode has no tool rule "${rule}". Give a tool's name, or one like bash(git push *).`),
  ],

  launch: async (start, place) => ({
    // It waits out a limit in silence, and only its log says so.
    args: ['acp', '--print-logs', '--log-level=ERROR', ...start.args],
    retryPattern: String.raw`stream error.* small=false .*?error\.error="AI_APICallError: ((?:[^"\\]|\\.)*)`,
    env: { OPENCODE_DISABLE_AUTOUPDATE: '1', OPENCODE_PERMISSION: JSON.stringify(await permissions(start, place)) },
    model: start.options.model,
    mode: 'build',
    planMode: 'plan',
  }),

  async sandbox({ env, folder }, outside) {
    const providers = (await configs(env, outside)).flatMap(({ provider }) => Object.values(provider));
    const own = providers.flatMap((each) => each?.options.baseURL ?? []);
    const usersFolder = join(env.XDG_DATA_HOME ?? join(homeOf(env, outside), '.local', 'share'), 'opencode');
    const settings = await Promise.all(
      CONFIG_FILES.map((name) => textIn(outside.files, join(configFolder(env, outside), name))),
    );
    return {
      usersFolder,
      ownFolder: join(folder, 'opencode'),
      // Its settings and its data share the one folder.
      env: { XDG_DATA_HOME: folder, OPENCODE_CONFIG_DIR: join(folder, 'opencode') },
      variables: [/^OPENCODE_(?!CONFIG$)/, /^(ANTHROPIC|OPENAI|OPENROUTER)_API_KEY$/],
      endpoints: own.length > 0 ? own : HOSTS,
      needlessHosts: ['models.dev', 'models.opencode.ai', 'registry.npmjs.org'],
      files: { 'opencode.jsonc': settings.findLast(Boolean) ?? '{}' },
      read: [],
      logins: ['auth.json'],
    };
  },
};
