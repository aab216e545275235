// The user's own settings for Claude Code: those that a session puts aside, and those that Drover has to follow.
import { join } from 'node:path';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { parseJson } from '../../base/text';
import type { Files, Place } from '../../engine/ports/executor';
import type { Cli } from '../cli';
import { firstKey, keyNamed, keys, noSubmitKey } from '../screen/keyboard';
import { homeOf, textIn } from '../program';

export const claudeHome = (env: Environment, place: Place): string =>
  env.CLAUDE_CONFIG_DIR ?? join(homeOf(env, place), '.claude');

/** They go in the settings as well as the environment, since `env` in the user's settings outranks that. */
export const SESSION_VARIABLES = {
  // An update would be cut off with the session's processes.
  DISABLE_AUTOUPDATER: '1',
  CLAUDE_CODE_DISABLE_TERMINAL_TITLE: '0',
  CLAUDE_AX_SCREEN_READER: '0',
  // With this it saves no transcript, and so nothing to resume.
  CLAUDE_CODE_SKIP_PROMPT_HISTORY: '0',
  // An editor would be sent its diffs, and would add the user's selection to prompts.
  CLAUDE_CODE_AUTO_CONNECT_IDE: 'false',
  CLAUDE_CODE_IDE_SKIP_AUTO_INSTALL: '1',
};

/** Whatever would change its keys or its frame, or put something on the screen that no turn asked for. */
export const SESSION_SETTINGS = {
  env: SESSION_VARIABLES,
  editorMode: 'normal',
  axScreenReader: false,
  viewMode: 'default',
  showTurnDuration: true,
  prefersReducedMotion: false,
  disableAgentView: true,
  promptSuggestionEnabled: false,
  awaySummaryEnabled: false,
  feedbackSurveyRate: 0,
  askUserQuestionTimeout: 'never',
  showClearContextOnPlanAccept: false,
};

const settingsSchema = z.object({
  statusLine: z.looseObject({ command: z.string() }).optional().catch(undefined),
  disableAllHooks: z.boolean().optional().catch(undefined),
  allowedHttpHookUrls: z.array(z.string()).optional().catch(undefined),
});
type Settings = z.output<typeof settingsSchema>;

/** The user's settings, under those of the project in `cwd`. */
export async function settingsIn(files: Files, home: string, cwd?: string): Promise<Settings> {
  const project = cwd ? ['settings.json', 'settings.local.json'].map((name) => join(cwd, '.claude', name)) : [];
  const texts = await Promise.all([join(home, 'settings.json'), ...project].map((path) => textIn(files, path)));
  return texts.reduce<Settings>((all, text) => ({ ...all, ...settingsSchema.safeParse(parseJson(text)).data }), {});
}

/** End and Backspace, for where Ctrl+E or Ctrl+U does something else, such as opening an editor. */
const PLAIN_ERASE = `\x1b[F${'\x7f'.repeat(500)}`;

const bindingsSchema = z.object({
  bindings: z.array(z.object({ context: z.string(), bindings: z.record(z.string(), z.string().nullable()) })),
});

export const userSettings: Cli['userSettings'] = async (env, place, cwd) => {
  const home = claudeHome(env, place);
  const file = join(home, 'keybindings.json');
  const blocks = bindingsSchema.safeParse(parseJson(await textIn(place.files, file))).data?.bindings ?? [];
  /** The last binding of a key wins, and the usual key stays bound until one replaces it. */
  const keyFor = (context: string, action: string, ...usual: string[]): string | undefined => {
    const own = blocks.filter((block) => block.context === context).flatMap(({ bindings }) => Object.entries(bindings));
    const all = [...usual.map((name) => [name, action] as const), ...own];
    const does = (name: string) => all.findLast(([other]) => keyNamed(other) === keyNamed(name))?.[1];
    return firstKey(all.map(([name]) => name).filter((name) => does(name) === action));
  };
  const rebindsErasing = blocks.some(
    ({ context, bindings }) =>
      ['Chat', 'Global'].includes(context) &&
      Object.keys(bindings).some((name) => /^(ctrl|control)\+[eu]\b/i.test(name)),
  );
  const submit = keyFor('Chat', 'chat:submit', 'enter');
  const { disableAllHooks, allowedHttpHookUrls } = await settingsIn(place.files, home, cwd);
  const settingsFile = join(home, 'settings.json');
  const refusesOurHooks = allowedHttpHookUrls?.every((url) => !/^(\*|http:\/\/(127\.0\.0\.1:)?\*)/.test(url));
  return {
    keys: {
      submit,
      // Ctrl+C cannot be rebound.
      interrupt: keyFor('Chat', 'chat:cancel', 'escape') ?? keys.control('c'),
      stash: keyFor('Chat', 'chat:stash', 'ctrl+s') ?? '',
      erase: rebindsErasing ? PLAIN_ERASE : undefined,
      up: keyFor('Select', 'select:previous', 'up', 'ctrl+p'),
      down: keyFor('Select', 'select:next', 'down', 'ctrl+n'),
      accept: keyFor('Select', 'select:accept', 'enter'),
      cancel: keyFor('Select', 'select:cancel', 'escape'),
    },
    fatal: submit ? undefined : noSubmitKey(file),
    hindrances: [
      disableAllHooks &&
        `disableAllHooks is set in ${settingsFile}, so Drover reads only the screen, and a budget cannot stop a turn. Remove it to have both.`,
      refusesOurHooks &&
        `allowedHttpHookUrls in ${settingsFile} shuts out Drover's hooks, so it reads only the screen. Add "http://127.0.0.1:*" there.`,
    ].filter((sentence) => typeof sentence === 'string'),
  };
};
