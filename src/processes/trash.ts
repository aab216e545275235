// Deleting a folder of packages takes longer than copying it, so that is left to a process that nobody waits for.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { HOUR_MS } from '../base/time';

/** Anything older was left by a crash or a restart. */
const LEFT_AFTER_MS = 2 * HOUR_MS;

/** Neither follows a link or a junction. The name is one of Drover's own, so cmd finds no syntax in it. */
export const deleteCommandOn = (platform: NodeJS.Platform, name: string): [string, string[]] =>
  platform === 'win32' ? ['cmd.exe', ['/d', '/c', 'rmdir', '/s', '/q', name]] : ['rm', ['-rf', '--', name]];

/** A folder in Drover's home for what is on its way out, or not yet whole. */
export class Trash {
  readonly #folder: string;

  constructor(home: string) {
    this.#folder = join(home, 'trash');
  }

  /** Runs `work` with a path that nothing is at, and then has whatever is there deleted. */
  async use<Result>(work: (path: string) => Promise<Result>): Promise<Result> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const own = `${Date.now()}-${randomUUID()}`;
    try {
      return await work(join(this.#folder, own));
    } finally {
      const names = await readdir(this.#folder).catch(() => []);
      const isLeft = (name: string) => /^\d+-[\w-]+$/.test(name) && parseInt(name) < Date.now() - LEFT_AFTER_MS;
      for (const name of names.filter((each) => each === own || isLeft(each))) {
        const options = { cwd: this.#folder, detached: true, stdio: 'ignore', windowsHide: true } as const;
        spawn(...deleteCommandOn(process.platform, name), options)
          .on('error', () => undefined)
          .unref();
      }
    }
  }
}
