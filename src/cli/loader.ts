// The `drover` executable: it runs the bundle of main.ts with the compiled code from an earlier start.
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { loadBundle } from '../host/cached-bundle';
import type * as Command from './main';

async function start(): Promise<void> {
  // V8 would optimise SQLite as it opens, which doubles a short command's work. Code that stays busy is still optimised.
  setFlagsFromString('--wasm-tiering-budget=1000000000');
  // Beside the bundle, so that only who can change that can change this. The editor's Node and the user's each have one.
  const cacheFile = join(__dirname, `command.${process.versions.v8}.compiled`);
  const { exports, keep } = await loadBundle(join(__dirname, 'command.cjs'), cacheFile);
  // Without the cache the next start is only slower.
  await (exports as typeof Command).main(() => keep().catch(() => undefined));
}

void start();
