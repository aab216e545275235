import { join } from 'node:path';
import { homeOf, textIn } from '../program';
import { usualRefusals, type AcpRules } from './rules';

const RESERVED_ARGS =
  /^(--(acp|allow-all(-\w+)?|yolo|autopilot|plan|mode|prompt|interactive|resume|continue|session-id|port)(=|$)|-[pir]$)/;
const HOSTS = ['api.github.com', '*.githubcopilot.com'];

export const copilot: AcpRules = {
  title: 'Copilot CLI',
  program: 'copilot',
  install: 'npm install -g @github/copilot',
  testedVersion: '1.0.102',
  can: { reportCost: false, countTokens: true },
  totalsTokens: true,
  commands: { init: '/init', compact: '/compact' },
  initFiles: ['.github/copilot-instructions.md'],
  keyVariables: ['COPILOT_PROVIDER_API_KEY'],
  accountVariables: ['COPILOT_HOME', 'COPILOT_GITHUB_TOKEN', 'GH_TOKEN', 'GITHUB_TOKEN', 'COPILOT_PROVIDER_BASE_URL'],
  refusals: (options) => usualRefusals('Copilot CLI', options, RESERVED_ARGS),

  launch: ({ args, folders, options }) => ({
    args: [
      '--acp',
      ...(options.model ? [`--model=${options.model}`] : []),
      ...folders.map((folder) => `--add-dir=${folder}`),
      ...options.allowTools.map((rule) => `--allow-tool=${rule}`),
      ...options.denyTools.map((rule) => `--deny-tool=${rule}`),
      ...(options.permissions === 'none' ? ['--available-tools=none', '--disable-builtin-mcps'] : []),
      ...args,
    ],
    env: { COPILOT_AUTO_UPDATE: 'false', COPILOT_ALLOW_ALL: undefined },
    noticePrefix: 'Info: ',
    mode: 'agent',
    planMode: 'plan',
  }),

  // It ends the turn as if all were well, with its error as one last piece of text.
  errorIn: (_, lastChunk) => (/^Error: \S/.test(lastChunk) ? { text: lastChunk.slice('Error: '.length) } : undefined),

  async sandbox({ env, folder }, outside) {
    const usersFolder = env.COPILOT_HOME ?? join(homeOf(env, outside), '.copilot');
    const copy = async (name: string) =>
      [name, (await textIn(outside.files, join(usersFolder, name))) || '{}'] as const;
    return {
      usersFolder,
      env: { COPILOT_HOME: folder },
      // GH_TOKEN would let the task act on GitHub as the user, so only Copilot's own token goes in.
      variables: [/^COPILOT_/],
      endpoints: env.COPILOT_PROVIDER_BASE_URL ? [env.COPILOT_PROVIDER_BASE_URL] : HOSTS,
      files: Object.fromEntries(await Promise.all(['config.json', 'settings.json'].map(copy))),
      read: ['agents', 'copilot-instructions.md', 'skills'],
      logins: [],
    };
  },
};
