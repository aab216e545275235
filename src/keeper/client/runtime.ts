import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';

const SCRIPTS = ['keeper.cjs', 'hook.cjs'];
const PTY_PARTS = ['package.json', 'lib', join('prebuilds', `${process.platform}-${process.arch}`)];

/** A copy of what keepers and hooks run. An update deletes the extension's own folder while they still need it. */
export interface Runtime {
  readonly folder: string;
  readonly keeper: string;
  readonly hook: string;
}

/** The copy is named for its content, so versions that run side by side never touch each other's. */
export async function installRuntime(home: string, dist: string): Promise<Runtime> {
  const hash = createHash('sha256').update(process.arch);
  for (const name of [...SCRIPTS, 'node-pty/package.json']) hash.update(await readFile(join(dist, name)));
  const folder = join(home, 'runtime', hash.digest('hex').slice(0, 16));
  const runtime = { folder, keeper: join(folder, 'keeper.cjs'), hook: join(folder, 'hook.cjs') };
  if (existsSync(runtime.keeper)) return runtime;

  const draft = `${folder}.${randomUUID()}`;
  try {
    await mkdir(draft, { recursive: true, mode: 0o700 });
    for (const name of SCRIPTS) await cp(join(dist, name), join(draft, name));
    for (const part of PTY_PARTS) {
      await cp(join(dist, 'node-pty', part), join(draft, 'node_modules', 'node-pty', part), { recursive: true });
    }
    if (!existsSync(runtime.keeper)) await rm(folder, { recursive: true, force: true });
    await rename(draft, folder);
  } catch (error) {
    // Another process may have made the same copy meanwhile.
    if (!existsSync(runtime.keeper)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return runtime;
}
