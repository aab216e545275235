import type { Environment } from './environment';

/** These describe the editor or the terminal that Drover was started from, and would mislead a session's process. */
const FOREIGN =
  /^(ELECTRON_.*|VSCODE_.*|CODE_SERVER_.*|CHROME_DESKTOP|TERM_PROGRAM(_VERSION)?|TMUX(_PANE)?|STY|TERMCAP|COLUMNS|LINES)$/i;

export function withoutEditorVariables(env: Environment): Environment {
  // The editor's password prompt for git cannot work without the variables that go here.
  const isEditorPrompt = (name: string) => name === 'GIT_ASKPASS' && 'VSCODE_GIT_ASKPASS_MAIN' in env;
  return Object.fromEntries(Object.entries(env).filter(([name]) => !FOREIGN.test(name) && !isEditorPrompt(name)));
}
