// Gemini CLI takes no settings for one run (a system file has to be root's), so Drover follows the user's own.
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { TASK_SERVER, TOOL_WAIT_MS } from '../../core/opinions/tools';
import type { Files, Place } from '../../engine/ports/executor';
import type { Cli, Invocation } from '../cli';
import { firstKey, keyNamed, noSubmitKey } from '../screen/keyboard';
import { homeOf, textIn } from '../program';
import type { ToolServer } from '../tools';
import { readJson } from './transcript';

export const geminiHome = (env: Environment, place: Place): string =>
  join(env.GEMINI_CLI_HOME ?? homeOf(env, place), '.gemini');

const REGISTRY_FILE = 'no-updates.ini';

/**
 * It installs a newer version as soon as it hears of one, and the session's end would cut that off. Its check reads the
 * file that `npm_config` names, which npm itself does not. A registry that is no URL ends the check before it starts.
 */
export const noUpdates = (folder: string): Pick<Invocation, 'env' | 'files'> => ({
  env: { npm_config: join(folder, REGISTRY_FILE) },
  files: { [REGISTRY_FILE]: '@google:registry=none\n' },
});

export const TOOL_FILES = ['.gemini/settings.json', '.gemini/.gitignore'] as const;
/** It hides itself too, so the task's work shows neither file. */
const IGNORED = '# Written by Drover\n/settings.json\n/.gitignore\n';

/** It takes a further MCP server only from settings, and the user's own are never written, so these go in the worktree. */
export async function writeToolSettings(files: Files, cwd: string, { command, args, variables }: ToolServer) {
  const [settings, ignore] = [join(cwd, TOOL_FILES[0]), join(cwd, TOOL_FILES[1])];
  const kindIn = async (folder: string, name: string) =>
    (await files.list(folder).catch(() => [])).find((entry) => entry.name.toLowerCase() === name)?.kind;
  const kinds = [await kindIn(dirname(settings), 'settings.json'), await kindIn(dirname(ignore), '.gitignore')];
  const isOurs = !kinds.includes('other') && (await textIn(files, ignore)) === IGNORED;
  if (((await kindIn(cwd, '.gemini')) ?? 'folder') !== 'folder' || (kinds.some(Boolean) && !isOurs)) {
    const why = `Gemini CLI would get the tool for "delegate" through ${TOOL_FILES[0]}, and the worktree has its own files there.`;
    throw new DroverError('session_not_started', `${why} Name another agent.`);
  }
  // It passes on a variable that looks like a secret only if the settings name it.
  const env = Object.fromEntries(variables.map((name) => [name, `$${name}`]));
  await files.makeFolder(dirname(settings));
  await files.write(ignore, IGNORED);
  await files.write(
    settings,
    JSON.stringify({ mcpServers: { [TASK_SERVER]: { command, args, env, timeout: TOOL_WAIT_MS } } }),
  );
}

const bindingsSchema = z.array(
  z.object({ command: z.string(), key: z.string().optional(), keys: z.array(z.string()).default([]) }),
);

const settingsSchema = z.object({
  general: z.object({ plan: z.object({ enabled: z.boolean().optional() }).optional() }).optional(),
  security: z
    .object({
      disableYoloMode: z.boolean().optional(),
      auth: z.object({ selectedType: z.string().optional() }).optional(),
    })
    .optional(),
});

export const userSettings: Cli['userSettings'] = async (env, place) => {
  const home = geminiHome(env, place);
  const [file, settingsFile] = [join(home, 'keybindings.json'), join(home, 'settings.json')];
  const entries = (await readJson(place.files, file, bindingsSchema)) ?? [];
  /** An entry adds keys to a command, or with a minus takes them away. */
  const bound = (name: string, ...usual: string[]): string[] =>
    entries.reduce((names, { command, key, keys }) => {
      const given = [...(key ? [key] : []), ...keys].map((each) => each.replace(/meta\+/i, 'cmd+'));
      if (command === name) return [...names, ...given];
      return command === `-${name}` ? names.filter((each) => !includes(given, each)) : names;
    }, usual);
  // A key that is bound to both breaks the line.
  const breaks = bound('input.newline', 'ctrl+enter', 'cmd+enter', 'alt+enter', 'shift+enter', 'ctrl+j');
  const submit = firstKey(bound('input.submit', 'enter').filter((name) => !includes(breaks, name)));
  const { general, security } = (await readJson(place.files, settingsFile, settingsSchema)) ?? {};
  return {
    keys: {
      submit,
      up: firstKey(bound('nav.dialog.up', 'up')),
      down: firstKey(bound('nav.dialog.down', 'down')),
      accept: firstKey(bound('basic.confirm', 'enter')),
      cancel: firstKey(bound('basic.cancel', 'escape')),
    },
    fatal: submit ? undefined : noSubmitKey(file),
    hindrances: [
      general?.plan?.enabled === false &&
        `general.plan.enabled is off in ${settingsFile}, so "permissions: plan" brings no plan. Turn it on to have one.`,
      security?.disableYoloMode &&
        `security.disableYoloMode is set in ${settingsFile}, so "permissions: bypass" cannot start. Use other permissions.`,
      security?.auth?.selectedType === 'oauth-personal' &&
        !env.GOOGLE_CLOUD_PROJECT &&
        `It logs in with Google (security.auth in ${settingsFile}), which is refused for personal accounts. If yours is one, use an API key.`,
    ].filter((sentence) => typeof sentence === 'string'),
  };
};

const includes = (names: readonly string[], name: string): boolean => names.map(keyNamed).includes(keyNamed(name));
