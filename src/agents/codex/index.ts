import type { Cli } from '../cli';
import { hooks } from './hooks';
import { launch, oneShot, refusals } from './launch';
import { sandbox } from './sandbox';
import { readScreen } from './screen';
import { userSettings } from './settings';
import { transcriptReader } from './transcript';
import { answerOnScreen, typing } from './typing';

export const codex: Cli = {
  title: 'Codex',
  program: 'codex',
  install: 'npm install -g @openai/codex',
  testedVersion: '0.177.3',
  can: { resume: true, reportCost: false, countTokens: true },
  initFiles: ['AGENTS.md'],
  keyVariables: ['CODEX_API_KEY', 'OPENAI_API_KEY'],
  accountVariables: ['CODEX_HOME', 'OPENAI_BASE_URL'],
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
