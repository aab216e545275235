import { join } from 'node:path';
import type { Cli } from '../cli';
import { textIn } from '../program';
import { geminiHome } from './settings';

const GOOGLE_HOSTS = ['generativelanguage', 'cloudcode-pa', 'oauth2'].map((name) => `${name}.googleapis.com`);

export const sandbox: Cli['sandbox'] = async ({ env, folders, folder }, outside) => {
  const usersFolder = geminiHome(env, outside);
  return {
    usersFolder,
    ownFolder: join(folder, '.gemini'),
    env: { GEMINI_CLI_HOME: folder, GEMINI_SANDBOX: 'false' },
    variables: [/^(GEMINI_(API_KEY|MODEL)|GOOGLE_(API_KEY|GEMINI_BASE_URL|CLOUD_PROJECT|GENAI_\w+))$/],
    endpoints: env.GOOGLE_GEMINI_BASE_URL ? [env.GOOGLE_GEMINI_BASE_URL] : GOOGLE_HOSTS,
    needlessHosts: ['play.googleapis.com'],
    files: {
      'settings.json': (await textIn(outside.files, join(usersFolder, 'settings.json'))) || '{}',
      'trustedFolders.json': JSON.stringify(Object.fromEntries(folders.map((each) => [each, 'TRUST_FOLDER']))),
    },
    read: ['GEMINI.md', 'commands', 'extensions', 'google_accounts.json', 'policies', 'skills'],
    logins: ['oauth_creds.json'],
  };
};
