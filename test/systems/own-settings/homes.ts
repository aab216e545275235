// A user's own settings for each CLI, written over those of a scratch home.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as toml from 'smol-toml';
import { writeFiles } from '../../support/scratch';

const FILES = { claude: '.claude/settings.json', codex: '.codex/config.toml', gemini: '.gemini/settings.json' };

const isTable = (value) => value?.constructor === Object || (value && !Object.getPrototypeOf(value));
const merged = (base, more) =>
  isTable(base) && isTable(more)
    ? { ...base, ...Object.fromEntries(Object.entries(more).map(([key, value]) => [key, merged(base[key], value)])) }
    : more;

export function addSettings({ HOME }, name: string, settings: object) {
  const { parse, stringify } = name === 'codex' ? toml : JSON;
  const before = parse(readFileSync(join(HOME, FILES[name]), 'utf8'));
  writeFiles(HOME, { [FILES[name]]: stringify(merged(before, settings)) });
}

const addJson = ({ HOME }, path: string, value: unknown) => writeFiles(HOME, { [path]: JSON.stringify(value) });

export const hook = (command: string) => [{ hooks: [{ type: 'command', command }] }];

export const REFUSE = 'echo "No API key in prompts" >&2; exit 2';
export const LONG_PROMPT = Array.from({ length: 120 }, (_, index) => `Count flock ${index}`).join('\n');

export const claudeKeys = (env, contexts: object) =>
  addJson(env, '.claude/keybindings.json', {
    bindings: Object.entries(contexts).map(([context, bindings]) => ({ context, bindings })),
  });

/** Enter breaks the line, and another key sends. */
export const enterBreaksLine = {
  claude: (env) => claudeKeys(env, { Chat: { enter: 'chat:newline', 'ctrl+enter': 'chat:submit' } }),
  codex: (env) =>
    addSettings(env, 'codex', {
      tui: { keymap: { composer: { submit: 'ctrl-enter' }, editor: { insert_newline: 'enter' } } },
    }),
  gemini: (env) =>
    addJson(env, '.gemini/keybindings.json', [
      { command: '-input.submit', key: 'enter' },
      { command: '-input.newline', key: 'ctrl+enter' },
      { command: 'input.submit', key: 'ctrl+enter' },
      { command: 'input.newline', key: 'enter' },
    ]),
};

export const newerCodex = (env) =>
  addJson(env, '.codex/version.json', { latest_version: '99.0.0', last_checked_at: new Date().toISOString() });

/** The settings that change how each CLI draws, takes keys, starts or updates, all away from their defaults. */
export const livedIn = {
  claude(env) {
    claudeKeys(env, {
      Chat: {
        ...{ enter: 'chat:newline', 'ctrl+enter': 'chat:submit', escape: null, 'ctrl+q': 'chat:cancel' },
        ...{ 'ctrl+e': 'chat:externalEditor', 'ctrl+u': null },
      },
      Select: { up: null, down: null },
    });
    addSettings(env, 'claude', {
      ...{ editorMode: 'vim', vimInsertModeRemaps: { jj: '<Esc>' }, tui: 'default', viewMode: 'focus', verbose: true },
      ...{ theme: 'light-ansi', axScreenReader: true, prefersReducedMotion: true, syntaxHighlightingDisabled: true },
      ...{ showTurnDuration: false, terminalProgressBarEnabled: false, showThinkingSummaries: true },
      ...{ promptSuggestionEnabled: true, awaySummaryEnabled: true, feedbackSurveyRate: 1 },
      ...{ showClearContextOnPlanAccept: true, askUserQuestionTimeout: '60s', autoScrollEnabled: false },
      ...{ outputStyle: 'Explanatory', language: 'welsh', autoUpdatesChannel: 'stable' },
      spinnerVerbs: { mode: 'replace', verbs: ['Herding · sheep'] },
      spinnerTipsOverride: { excludeDefault: true, tips: ['Do you want to proceed?'] },
      companyAnnouncements: ['Shearing starts on Monday'],
      statusLine: { type: 'command', command: "printf 'trunk\\n❯ 3 files'", padding: 2 },
      permissions: { defaultMode: 'plan' },
      hooks: { SessionStart: hook('echo Good morning'), UserPromptSubmit: hook('true'), Stop: hook('exit 1') },
      env: {
        ...{ CLAUDE_CODE_DISABLE_TERMINAL_TITLE: '1', CLAUDE_CODE_SKIP_PROMPT_HISTORY: '1', DISABLE_AUTOUPDATER: '0' },
        ...{ CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN: '1', CLAUDE_CODE_ACCESSIBILITY: '1' },
        CLAUDE_CODE_EXIT_AFTER_STOP_DELAY: '1000',
      },
    });
    env.NO_COLOR = '1';
  },

  codex(env) {
    enterBreaksLine.codex(env);
    newerCodex(env);
    addSettings(env, 'codex', {
      ...{ check_for_update_on_startup: true, hide_agent_reasoning: true, file_opener: 'none', notify: ['true'] },
      ...{ approval_policy: 'never', sandbox_mode: 'danger-full-access', history: { persistence: 'none' } },
      tui: {
        ...{ vim_mode_default: true, raw_output_mode: true, disable_paste_burst: true, question_esc_back: true },
        ...{ alternate_screen: 'never', fullscreen_transcript: false, collapse_turn_details: true, auto_recap: true },
        ...{ animations: false, effects: { title: false, shimmer: false, progress: false }, show_tooltips: false },
        ...{ terminal_title: [], status_line: ['git-branch', 'context-remaining'], theme: 'github' },
        ...{ notifications: true, notification_method: 'bel', notification_condition: 'always' },
        keymap: { chat: { interrupt_turn: 'f12' }, list: { move_up: 'ctrl-p', move_down: 'ctrl-n' } },
      },
    });
    env.NO_COLOR = '1';
  },

  gemini(env) {
    enterBreaksLine.gemini(env);
    addSettings(env, 'gemini', {
      general: { vimMode: true, defaultApprovalMode: 'plan', enableAutoUpdate: true, enableNotifications: true },
      ui: {
        ...{ theme: 'ANSI Light', useBackgroundColor: false, useAlternateBuffer: true, incrementalRendering: true },
        ...{ hideWindowTitle: true, dynamicWindowTitle: false, showStatusInTitle: true, showSpinner: false },
        ...{ hideBanner: true, hideTips: true, hideFooter: true, hideContextSummary: true, showShortcutsHint: false },
        ...{ showUserIdentity: false, showLineNumbers: false, showModelInfoInChat: true, showMemoryUsage: true },
        ...{ loadingPhrases: 'all', customWittyPhrases: ['Counting sheep'], inlineThinkingMode: 'full' },
        ...{ errorVerbosity: 'full', compactToolOutput: false, escapePastedAtSymbols: true },
        accessibility: { screenReader: true },
      },
      security: { enablePermanentToolApproval: true, autoAddToPolicyByDefault: true },
      hooks: { BeforeAgent: hook('true') },
    });
  },
};
