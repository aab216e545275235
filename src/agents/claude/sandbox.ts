import { join } from 'node:path';
import * as z from 'zod';
import { PROXY_VARIABLE } from '../../base/hosts';
import { parseJson } from '../../base/text';
import type { Cli } from '../cli';
import { homeOf, textIn } from '../program';
import { claudeHome } from './settings';

const settingsSchema = z.looseObject({ env: z.record(z.string(), z.string()) });
const stateSchema = z.looseObject({});

/** Claude Code knows a key that the user has approved by this many of its last characters. */
const KEY_END = 20;

/** It would all be blocked, and reported as if the task had needed it. */
const NO_OTHER_TRAFFIC = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
};

export const sandbox: Cli['sandbox'] = async ({ env, folders, folder }, outside) => {
  const usersFolder = claudeHome(env, outside);
  const [settings, state] = await Promise.all([
    textIn(outside.files, join(usersFolder, 'settings.json')),
    textIn(outside.files, join(env.CLAUDE_CONFIG_DIR ?? homeOf(env, outside), '.claude.json')),
  ]);
  const parsed = settingsSchema.safeParse(parseJson(settings)).data;
  const { ANTHROPIC_BASE_URL: endpoint, ...all } = { ...env, ...parsed?.env };
  // A proxy in its settings would take the place of the sandbox's. As a variable, it is what that one passes through.
  const [proxy, others] = [true, false].map((wanted) =>
    Object.fromEntries(Object.entries(parsed?.env ?? {}).filter(([name]) => PROXY_VARIABLE.test(name) === wanted)),
  );
  const hasKey = Boolean(all.ANTHROPIC_API_KEY ?? all.ANTHROPIC_AUTH_TOKEN ?? all.CLAUDE_CODE_OAUTH_TOKEN);
  // Whatever trust lets a folder run, it runs in the sandbox. The user's other projects are left out.
  const projects = Object.fromEntries(folders.map((path) => [path, { hasTrustDialogAccepted: true }]));
  // A new pod has never run it, and a key that was put there is meant to be used.
  const approved = all.ANTHROPIC_API_KEY ? [all.ANTHROPIC_API_KEY.slice(-KEY_END)] : [];
  const firstRun = hasKey && !state && { hasCompletedOnboarding: true, customApiKeyResponses: { approved } };
  return {
    usersFolder,
    // Without IS_SANDBOX it refuses to bypass permissions as root.
    env: { CLAUDE_CONFIG_DIR: folder, IS_SANDBOX: '1', ...NO_OTHER_TRAFFIC, ...proxy },
    variables: [/^(ANTHROPIC_|CLAUDE_CODE_|DISABLE_)/, /^(MAX_THINKING_TOKENS|(MCP|BASH)_\w*TIMEOUT\w*)$/],
    endpoints: [endpoint ?? 'api.anthropic.com', ...(hasKey ? [] : ['platform.claude.com', 'console.anthropic.com'])],
    files: {
      'settings.json': parsed ? JSON.stringify({ ...parsed, env: others }) : settings || '{}',
      '.claude.json': JSON.stringify({ ...firstRun, ...stateSchema.safeParse(parseJson(state)).data, projects }),
    },
    read: ['CLAUDE.md', 'agents', 'commands', 'hooks', 'output-styles', 'plugins', 'rules', 'skills'],
    logins: hasKey ? [] : ['.credentials.json'],
  };
};
