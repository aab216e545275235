import type { Cli } from '../cli';
import { hooks } from './hooks';
import { launch, oneShot, refusals } from './launch';
import { sandbox } from './sandbox';
import { readScreen } from './screen';
import { userSettings } from './settings';
import { transcriptReader } from './transcript';
import { answerOnScreen, typing } from './typing';

export const claude: Cli = {
  title: 'Claude Code',
  program: 'claude',
  install: 'npm install -g @anthropic-ai/claude-code',
  testedVersion: '2.1.358',
  can: { resume: true, reportCost: true, countTokens: true },
  models: ['haiku', 'sonnet', 'opus'],
  initFiles: ['CLAUDE.md'],
  keyVariables: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
  accountVariables: [
    'CLAUDE_CONFIG_DIR',
    'CLAUDE_CODE_OAUTH_TOKEN',
    'ANTHROPIC_BASE_URL',
    'CLAUDE_CODE_USE_BEDROCK',
    'CLAUDE_CODE_USE_VERTEX',
  ],
  refusals,
  launch,
  userSettings,
  sandbox,
  readScreen,
  hooks,
  transcriptReader,
  typing,
  answerOnScreen,
  oneShot,
};
