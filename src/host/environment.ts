import type { Environment } from '../core/environment';

/** What an editor sets for its own processes and terminals. Most of it points at one window, and dies with it. */
const EDITOR_VARIABLE = /^(VSCODE_|ELECTRON_|CODE_SERVER_|TERM_PROGRAM|GEMINI_CLI_IDE_)/i;
const EDITOR_NAMES = new Set([
  'APPLICATION_INSIGHTS_NO_STATSBEAT',
  'CHROME_DESKTOP',
  'CLAUDE_CODE_SSE_PORT',
  'ENABLE_IDE_INTEGRATION',
  'NODE_CHANNEL_FD',
  'NODE_EXEC_PATH',
]);
/** These are the editor's only when they name one of its helper scripts. */
const HELPER_NAMES = new Set(['GIT_ASKPASS', 'SSH_ASKPASS', 'GIT_EDITOR', 'BROWSER']);
const EDITOR_HELPER = /[\\/](extensions[\\/]git[\\/]dist|vscode\.git[\\/]askpass|bin[\\/]helpers)[\\/]/;

/** The user's own environment: what a task should get, whichever window or terminal it came from. */
export function withoutEditorVariables(environment: NodeJS.ProcessEnv): Environment {
  const kept = Object.entries(environment).filter(
    (entry): entry is [string, string] =>
      entry[1] !== undefined &&
      !EDITOR_VARIABLE.test(entry[0]) &&
      !EDITOR_NAMES.has(entry[0]) &&
      !(HELPER_NAMES.has(entry[0]) && EDITOR_HELPER.test(entry[1])),
  );
  return Object.fromEntries(kept);
}
