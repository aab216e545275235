import type { Cli } from '../cli';
import { keys, paste } from '../keyboard';
import { answerOnScreen } from './typing';
import { hooks } from './hooks';
import { launch, refusals } from './launch';
import { look } from './screen';
import { oneShot } from './one-shot';
import { records } from './records';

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
  look,
  hooks,
  records,
  typing: {
    // Codex trims both spaces. The first stops `!` and `/` being commands; the last closes the picker that `@` or `$` opens.
    prompt: (text) => paste(` ${text} `),
    // After keys that come all at once, but not after a paste, Enter is taken for a line break.
    commands: { clear: paste('/clear'), init: paste('/init'), compact: paste('/compact') },
    interrupt: keys.escape,
    erase: `${keys.control('u')}\x7f`.repeat(20),
  },
  answerOnScreen,
  oneShot,
};
