import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Keeps a new profile's own welcomes and offers out of the way. */
const quiet = {
  'workbench.startupEditor': 'none',
  'workbench.tips.enabled': false,
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'chat.disableAIFeatures': true,
  'comments.openView': 'never',
  'extensions.ignoreRecommendations': true,
  'git.openRepositoryInParentFolders': 'never',
  'remote.autoForwardPorts': false,
  'telemetry.telemetryLevel': 'off',
  'update.mode': 'none',
};

export const hasDisplay = () =>
  process.platform !== 'linux' || Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);

/** DROVER_TEST_EDITOR, as `desktop` or `code-server`, overrides the choice by display. */
export const testsOnDesktop = () =>
  (process.env.DROVER_TEST_EDITOR ?? (hasDisplay() ? 'desktop' : 'code-server')) === 'desktop';

const SCREEN_VARIABLES = ['DISPLAY', 'WAYLAND_DISPLAY', 'XAUTHORITY', 'XDG_RUNTIME_DIR', 'SystemRoot'];

/** What a window needs to find the screen, and nothing else of this machine's. */
export const screenVariables = () =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => SCREEN_VARIABLES.includes(name)));

/** An editor profile in `folder`, which shares nothing with the user's own. */
export function createProfile(folder, settings = {}) {
  const data = join(folder, 'data');
  // code-server is a remote to its window, and reads settings of machine scope from the second.
  for (const scope of ['User', 'Machine']) {
    mkdirSync(join(data, scope), { recursive: true });
    writeFileSync(join(data, scope, 'settings.json'), JSON.stringify({ ...quiet, ...settings }, null, 2));
  }
  return { folder, args: ['--user-data-dir', data, '--extensions-dir', join(folder, 'extensions')] };
}
