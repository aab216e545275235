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

/** An editor profile in `folder`, which shares nothing with the user's own. */
export function createProfile(folder, settings = {}) {
  const data = join(folder, 'data');
  const current = { ...quiet };
  const configure = (changes) => {
    const text = JSON.stringify(Object.assign(current, changes), null, 2);
    writeFileSync(join(data, 'User', 'settings.json'), text);
  };
  mkdirSync(join(data, 'User'), { recursive: true });
  configure(settings);
  return { folder, configure, args: ['--user-data-dir', data, '--extensions-dir', join(folder, 'extensions')] };
}
