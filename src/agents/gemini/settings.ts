// Gemini CLI takes no settings for one run (a system file has to be root's), so Drover follows the user's own.
import { join } from 'node:path';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import type { Place } from '../../engine/ports/executor';
import type { Cli, Invocation } from '../cli';
import { firstKey, keyNamed, noSubmitKey } from '../keyboard';
import { homeOf } from '../program';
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
