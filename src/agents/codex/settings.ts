// The user's own settings for Codex: those that a session puts aside, and those that Drover has to follow.
import { join } from 'node:path';
import { parse } from 'smol-toml';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import type { Files, Place } from '../../engine/ports/executor';
import type { Cli } from '../cli';
import { firstKey, keys, noSubmitKey } from '../screen/keyboard';
import { homeOf, textIn } from '../program';

export const codexHome = (env: Environment, place: Place): string =>
  env.CODEX_HOME ?? join(homeOf(env, place), '.codex');

/** Whatever would change its keys, its title or its frame, or would stop it at a menu. */
export const SESSION_SETTINGS = {
  check_for_update_on_startup: false,
  'features.in_app_updates': false,
  'features.daemon_updates': false,
  'tui.terminal_title': ['activity', 'thread-id'],
  // The title's spinner is one of the animations.
  'tui.animations': true,
  'tui.effects.title': true,
  // Without these the status line has no mark, and reads as part of the message above it.
  'tui.effects.progress': true,
  'tui.effects.shimmer': true,
  'tui.alternate_screen': 'auto',
  'tui.fullscreen_transcript': true,
  'tui.vim_mode_default': false,
  'tui.raw_output_mode': false,
  'tui.auto_recap': false,
  'tui.disable_paste_burst': false,
};

/** On Windows a paste arrives as a burst of keys, and an Enter within 120 ms of its end is a line break. */
const ENTER_AFTER_BURST_MS = 500;

const bindingSchema = z.union([z.string(), z.array(z.string())]);
const configSchema = z.object({
  developer_instructions: z.string().optional(),
  mcp_servers: z.record(z.string(), z.unknown()).optional(),
  tui: z
    .object({ keymap: z.record(z.string(), z.record(z.string(), bindingSchema)) })
    .optional()
    .catch(undefined),
});

export async function configIn(files: Files, folder: string): Promise<z.output<typeof configSchema>> {
  try {
    return configSchema.parse(parse(await textIn(files, join(folder, 'config.toml'))));
  } catch {
    // Codex explains a broken file better than we could.
    return {};
  }
}

/** Its keys are followed, since it will not start if a key of ours clashes with one of the user's. */
export const userSettings: Cli['userSettings'] = async (env, place, cwd) => {
  const home = codexHome(env, place);
  const file = join(home, 'config.toml');
  const own = await configIn(place.files, home);
  const project = cwd ? await configIn(place.files, join(cwd, '.codex')) : {};
  const bound = (context: string, action: string) =>
    project.tui?.keymap[context]?.[action] ?? own.tui?.keymap[context]?.[action];
  const keyOf = (names: string | string[] = []) =>
    firstKey([names].flat().map((name) => name.replace(/page-/i, 'page').replaceAll('-', '+')));
  const submit = keyOf(bound('composer', 'submit') ?? bound('global', 'submit') ?? 'enter');
  return {
    keys: {
      submit,
      interrupt: keyOf(bound('chat', 'interrupt_turn') ?? 'esc') ?? keys.control('c'),
      up: keyOf(bound('list', 'move_up')),
      down: keyOf(bound('list', 'move_down')),
      accept: keyOf(bound('list', 'accept')),
      cancel: keyOf(bound('list', 'cancel')),
      enterAfterMs: place.platform === 'win32' ? ENTER_AFTER_BURST_MS : undefined,
    },
    fatal: submit ? undefined : noSubmitKey(file),
    hindrances: [],
  };
};
