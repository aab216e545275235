// npm runs this after `npm install` in a clone, before `npm pack`, and twice when it installs from a git URL.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ensureInstalled } from './install.js';

const root = realpathSync(join(import.meta.dirname, '..'));

/**
 * To install from a git URL, npm runs `npm install` in a temporary clone, then packs the clone and unpacks the result.
 * That inner install inherits `--global`, so it replaces the folder to be unpacked into with a link to the clone, which
 * npm is about to delete. This puts the empty folder back.
 */
function unlinkTemporaryClone() {
  const { npm_config_global_prefix: prefix, npm_package_name: name, _PACOTE_NO_PREPARE_: inner } = process.env;
  // The inner install still needs its link, and a link to any other clone is one that the user asked for.
  if (inner || !basename(root).startsWith('git-clone')) return;
  const installed = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', name);
  if (!existsSync(installed) || realpathSync(installed) !== root) return;
  unlinkSync(installed);
  mkdirSync(installed);
}

// With `--global`, npm installs none of the packages that the build needs.
if (!existsSync(join(root, 'node_modules', 'esbuild'))) await ensureInstalled();
await import('./build.js');
unlinkTemporaryClone();
