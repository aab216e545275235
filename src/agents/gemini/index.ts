import type { Cli } from '../cli';
import { launch, oneShot, refusals } from './launch';
import { sandbox } from './sandbox';
import { readScreen } from './screen';
import { TOOL_FILES, userSettings } from './settings';
import { transcriptReader } from './transcript';
import { answerOnScreen, typing } from './typing';

export const gemini: Cli = {
  title: 'Gemini CLI',
  program: 'gemini',
  install: 'npm install -g @google/gemini-cli',
  testedVersion: '0.72.0',
  toolFiles: TOOL_FILES,
  can: { resume: true, reportCost: false, countTokens: true },
  models: ['flash-lite', 'flash', 'pro'],
  initFiles: ['GEMINI.md'],
  keyVariables: ['GEMINI_API_KEY', 'GOOGLE_API_KEY'],
  accountVariables: [
    'GEMINI_CLI_HOME',
    'GOOGLE_GEMINI_BASE_URL',
    'GOOGLE_CLOUD_PROJECT',
    'GOOGLE_APPLICATION_CREDENTIALS',
  ],
  refusals,
  launch,
  userSettings,
  sandbox,
  readScreen,
  transcriptReader,
  typing,
  answerOnScreen,
  oneShot,
};
