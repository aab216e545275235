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

/** Windows ignores the case of a name: it writes `Path` and `ComSpec` where Git Bash writes `PATH` and `COMSPEC`. */
const keyOf = (platform: string, name: string) => (platform === 'win32' ? name.toUpperCase() : name);

export const variable = (platform: string, env: Environment, name: string): string | undefined =>
  Object.entries(env).findLast(([each]) => keyOf(platform, each) === keyOf(platform, name))?.[1];

/** The variables as a new process on that system should get them. Of two spellings of a name, the later one stays. */
export function environmentFor(platform: string, env: Environment): Environment {
  const unique = new Map(Object.entries(env).map((entry) => [keyOf(platform, entry[0]), entry]));
  // On macOS it is the terminal that sets LANG. An editor from the Dock has none, and Ruby then reads files as ASCII.
  const lacksLocale = platform === 'darwin' && !env.LANG && !env.LC_ALL && !env.LC_CTYPE;
  return { ...Object.fromEntries(unique.values()), ...(lacksLocale && { LANG: 'en_US.UTF-8' }) };
}
