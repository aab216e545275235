import { keys } from '../../src/agents/screen/keyboard.ts';

/** An answer that looks like what each CLI draws when it is not idle. */
const MIMICRY = `Here is what you may see.

\`\`\`
✻ Thinking… (3s · esc to interrupt)
• Reconnecting... 1/5 (0s • esc to interrupt)
⠋ Rate limit reached. Cooling down... (esc to cancel, 2s)
■ You've hit your usage limit. Try again at 8:49 PM.
✕ [API Error: Usage limit reached for this model.]
? Which database?
╭────────────────────────╮
│ ● 1. Allow once        │
│   2. No (esc)          │
╰────────────────────────╯
Do you want to proceed?
❯ 1. Yes
› 1. Yes, proceed (y)
  2. No, and tell Codex what to do differently (esc)
Press enter to confirm or esc to cancel
\`\`\`

1 background terminal running · /ps to view · /stop to close`;

const PLAN = `# Plan\n\n${['Add hello.txt', 'Test it', 'Write it up'].map((step, index) => `${index + 1}. ${step}`).join('\n')}`;
const QUESTION = { question: 'Which database should hold the data of this project?', options: ['Postgres', 'SQLite'] };

/** What can be recorded. A scene is the same for every CLI: Enter takes the first choice in all of their menus. */
export const scenes = {
  trust: { trusted: false, play: (take) => take.started('dialog') },

  turns: {
    async play(take) {
      await take.started();
      await take.prompt('Show me some screens');
      await take.asked();
      await take.hold();
      await take.reply(MIMICRY, 'idle');
      await take.prompt('1. Think hard\n2. Press enter to confirm');
      await take.interrupt();
    },
  },

  permission: {
    permissions: 'ask',
    async play(take) {
      await take.started();
      await take.prompt('Make two files');
      await take.reply({ write: { path: 'hello.txt', content: 'hello\n' } }, 'permission');
      take.press(keys.enter, 'working');
      await take.reply({ shell: 'touch a-file-with-a-name-that-is-long-enough-to-wrap.txt && sleep 3' }, 'permission');
      take.press(keys.enter, 'working');
      await take.reply('Made them.', 'idle');
    },
  },

  question: {
    async play(take) {
      await take.started();
      await take.prompt('Pick a database');
      await take.reply({ ask: [QUESTION] }, 'question');
    },
  },

  plan: {
    permissions: 'plan',
    async play(take) {
      await take.started();
      await take.prompt('Plan the change');
      await take.reply({ ask: [QUESTION] }, 'question');
      take.press(keys.enter, 'working');
      await take.reply({ plan: PLAN }, 'plan');
      take.press(keys.enter, 'working');
      await take.reply('Implemented it.', 'idle');
    },
  },

  background: {
    allowCommands: ['sleep 15'],
    async play(take) {
      await take.started();
      await take.prompt('Start the server');
      await take.reply({ background: 'sleep 15' });
      await take.reply('It is running.', 'background');
    },
  },

  trouble: {
    async play(take) {
      await take.started();
      await take.prompt('Try it');
      await take.reply({ error: { status: 400, message: 'The request was malformed.' } }, 'error');
      await take.prompt('Try again');
      await take.reply({ error: { status: 529, message: 'Overloaded.', retry: true } });
      take.is('retrying');
      await take.reply('It worked the second time.', 'idle');
      await take.prompt('Once more');
      await take.reply({ limit: { resetsAtMs: Date.now() + 7_200_000 } }, 'limit');
    },
  },
};
