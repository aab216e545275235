import { join } from 'node:path';
import { parse, stringify } from 'smol-toml';
import * as z from 'zod';
import type { Cli } from '../cli';
import { textIn } from '../program';
import { codexHome } from './settings';

const providerSchema = z.object({
  base_url: z.string().optional(),
  env_key: z.string().optional(),
  env_http_headers: z.record(z.string(), z.string()).default({}),
});
const configSchema = z.object({
  model_provider: z.string().default('openai'),
  model_providers: z.record(z.string(), providerSchema).default({}),
  openai_base_url: z.string().optional(),
});

export const sandbox: Cli['sandbox'] = async ({ env, folders, folder }, outside) => {
  const usersFolder = codexHome(env, outside);
  const text = await textIn(outside.files, join(usersFolder, 'config.toml'));
  const config = tomlIn(text);
  const known = configSchema.safeParse(config).data;
  const provider = known?.model_providers[known.model_provider];
  const endpoint = provider?.base_url ?? known?.openai_base_url ?? env.OPENAI_BASE_URL;
  const projects = Object.fromEntries(folders.map((path) => [path, { trust_level: 'trusted' }]));
  return {
    usersFolder,
    env: { CODEX_HOME: folder },
    variables: [
      /^(OPENAI_|CODEX_API_KEY$)/,
      ...(provider?.env_key ? [provider.env_key] : []),
      ...Object.values(provider?.env_http_headers ?? {}),
    ],
    endpoints: endpoint ? [endpoint] : ['api.openai.com', 'chatgpt.com', 'auth.openai.com'],
    // It looks for announcements at each start.
    needlessHosts: ['ab.chatgpt.com', 'raw.githubusercontent.com'],
    // Codex explains a broken file better than we could.
    files: { 'config.toml': config ? stringify({ ...config, projects }) : text },
    read: ['AGENTS.md', 'hooks.json', 'prompts', 'rules'],
    logins: ['auth.json'],
  };
};

function tomlIn(text: string): object | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}
