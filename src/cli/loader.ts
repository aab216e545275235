// The `drover` executable: it runs the bundle of main.ts with the compiled code from an earlier start.
import { join } from 'node:path';
import { loadBundle } from '../host/cached-bundle';
import type * as Command from './main';

async function start(): Promise<void> {
  // Beside the bundle, so that only who can change that can change this. The editor's Node and the user's each have one.
  const cacheFile = join(__dirname, `command.${process.versions.v8}.compiled`);
  const { exports, keep } = await loadBundle(join(__dirname, 'command.cjs'), cacheFile);
  let kept: Promise<void> | undefined;
  // Without the cache the next start is only slower.
  await (exports as typeof Command).main(() => (kept ??= keep().catch(() => undefined)));
}

void start();
