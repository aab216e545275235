/** Variables for a process. They may hold secrets, so they never enter the database, a log or a timeline. */
export type Environment = Readonly<Record<string, string>>;

/** These describe where Drover was started from, and would mislead a new process or tie it to one window. */
const FOREIGN_NAMES = [
  /^(ELECTRON_.*|VSCODE_.*|CODE_SERVER_.*|CHROME_DESKTOP|NODE_CHANNEL_FD|NODE_EXEC_PATH|APPLICATION_INSIGHTS_NO_STATSBEAT)$/i,
  /^(CLAUDE_CODE_SSE_PORT|ENABLE_IDE_INTEGRATION|GEMINI_CLI_IDE_.*)$/i,
  /^(TERM_PROGRAM|TERM_PROGRAM_VERSION|TMUX|TMUX_PANE|STY|TERMCAP|COLUMNS|LINES)$/i,
  /^DROVER_(HOOK_.*|SESSION_MARKER)$/i,
];

/** The editor points these at scripts that cannot work without its variables. A user's own values stay. */
const HELPER_NAMES = /^(GIT_ASKPASS|SSH_ASKPASS|GIT_EDITOR|BROWSER)$/i;
const EDITORS_HELPER = /[\\/](extensions[\\/]git[\\/]dist|vscode\.git[\\/]askpass|bin[\\/]helpers)[\\/]/;

const isForeign = ([name, value]: [string, string]) =>
  FOREIGN_NAMES.some((names) => names.test(name)) || (HELPER_NAMES.test(name) && EDITORS_HELPER.test(value));

export const withoutEditorVariables = (env: Environment): Environment =>
  Object.fromEntries(Object.entries(env).filter((variable) => !isForeign(variable)));
