import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { pinned } from './model/pinned';
import type { Setup } from './model/wire';
import { bareEnvironment } from './scratch';

const bin = fileURLToPath(new URL('../clis/node_modules/.bin', import.meta.url));

/**
 * An environment built from nothing, with a scratch home, in which PATH finds the pinned CLIs and each of them talks
 * only to `model`. Trusting a repository trusts its worktrees too.
 */
export function cliEnvironment(model: { url: string }, options: Partial<Omit<Setup, 'home' | 'url'>> = {}) {
  const env: Record<string, string> = bareEnvironment();
  const setup = { trust: [], hooks: true, subscription: false, ...options, home: env.HOME, url: model.url };
  for (const [name, cli] of Object.entries(pinned)) {
    if (!existsSync(join(bin, name))) throw new Error(`The pinned ${name} is missing. Run "npm ci" in test/clis.`);
    Object.assign(env, cli.prepare(setup));
  }
  return { ...env, PATH: [bin, env.PATH].join(delimiter) };
}
