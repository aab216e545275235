import type { Cli } from '../cli';
import { keys, paste } from '../keyboard';
import { answerOnScreen } from './typing';
import { launch, refusals } from './launch';
import { literal } from './literal';
import { look } from './screen';
import { oneShot } from './one-shot';
import { records } from './records';

/** For 40 ms after a paste has been drawn, Gemini CLI takes Enter for a line break. The rest is for a busy machine. */
const ENTER_AFTER_MS = 150;

export const gemini: Cli = {
  title: 'Gemini CLI',
  program: 'gemini',
  install: 'npm install -g @google/gemini-cli',
  testedVersion: '0.72.0',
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
  look,
  records,
  typing: {
    // The space, which is trimmed, keeps a last backslash from escaping Enter.
    prompt: (text) => paste(`${literal(text)} `),
    commands: { clear: '/clear', init: '/init', compact: '/compress' },
    enterAfterMs: ENTER_AFTER_MS,
    interrupt: keys.escape,
    erase: `${keys.control('u')}\x7f`.repeat(20),
  },
  answerOnScreen,
  oneShot,
};
