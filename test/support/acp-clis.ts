import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeFiles } from './scratch';

const bin = fileURLToPath(new URL('../acp-clis/node_modules/.bin', import.meta.url));
const KEY = 'made-up-key';

/** Adds the pinned OpenCode, Copilot CLI and Qwen Code to a `cliEnvironment`, each talking only to the same model. */
export function withAcpClis(env: Record<string, string>): Record<string, string> {
  if (!existsSync(join(bin, 'opencode')))
    throw new Error('The pinned OpenCode is missing. Run "npm ci" in test/acp-clis.');
  const url = `${env.GOOGLE_GEMINI_BASE_URL}/v1`;
  const model = { tool_call: true, limit: { context: 200_000, output: 8000 }, cost: { input: 3, output: 15 } };
  const scripted = {
    npm: '@ai-sdk/openai-compatible',
    options: { baseURL: url, apiKey: KEY },
    models: { m: model, other: model },
  };
  writeFiles(env.HOME, {
    '.config/opencode/opencode.json': JSON.stringify({
      model: 'scripted/m',
      enabled_providers: ['scripted'],
      share: 'disabled',
      provider: { scripted },
    }),
    '.qwen/settings.json': JSON.stringify({
      security: { auth: { selectedType: 'openai' } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
    }),
  });
  return {
    ...env,
    PATH: [bin, env.PATH].join(delimiter),
    OPENCODE_DISABLE_MODELS_FETCH: '1',
    OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
    OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
    OPENCODE_DISABLE_AUTOUPDATE: '1',
    // OpenCode would install its package for plugins.
    npm_config_offline: 'true',
    OPENAI_API_KEY: KEY,
    OPENAI_BASE_URL: url,
    OPENAI_MODEL: 'scripted',
    COPILOT_OFFLINE: 'true',
    COPILOT_AUTO_UPDATE: 'false',
    COPILOT_MODEL: 'scripted',
    COPILOT_PROVIDER_MAX_PROMPT_TOKENS: '1000000',
    COPILOT_PROVIDER_TYPE: 'openai',
    COPILOT_PROVIDER_BASE_URL: url,
    COPILOT_PROVIDER_API_KEY: KEY,
  };
}
