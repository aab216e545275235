import { existsSync } from 'node:fs';
import { DroverError, messageOf } from '../../base/errors';
import type { SessionRequest } from '../../engine/ports/sessions';
import { readRecord } from '../folder/record';
import { newAddress } from './address';
import { installHookCommand } from './hook-command';
import { toLaunch } from './launch';
import { installRuntime, type Runtime } from './runtime';
import { Spare } from './spare';

/** A spare can reach the end of its life just as it is needed, so one death is no reason to give up. */
const KEEPERS_TRIED = 3;

/** Starts keepers, and holds the one spare. */
export class Launcher {
  readonly #home: string;
  readonly #dist: string;
  #runtime: Runtime | undefined;
  #spare: Spare | undefined;

  constructor(home: string, dist: string) {
    this.#home = home;
    this.#dist = dist;
  }

  /** Installs what keepers and hooks run, again if it has been deleted. */
  async runtime(): Promise<Runtime> {
    await installHookCommand(this.#home);
    if (!this.#runtime || !existsSync(this.#runtime.keeper))
      this.#runtime = await installRuntime(this.#home, this.#dist);
    return this.#runtime;
  }

  warm(): void {
    if (this.#runtime && !this.#spare?.usable) this.#spare = new Spare(this.#runtime.keeper);
  }

  async start(request: SessionRequest, folder: string): Promise<void> {
    try {
      if (!readRecord(folder)) await this.#launch(request, folder);
    } catch (error) {
      const reason = error instanceof DroverError ? String(error.data.reason) : messageOf(error);
      throw new DroverError('session_not_started', `Cannot start ${request.command}: ${reason}.`);
    }
  }

  async close(): Promise<void> {
    await this.#takeSpare()?.dismiss();
  }

  async #launch(request: SessionRequest, folder: string): Promise<void> {
    const runtime = await this.runtime();
    const launch = await toLaunch(request, runtime);
    for (let tried = 1; ; tried++) {
      const address = newAddress(this.#home);
      const failure = await (this.#takeSpare() ?? new Spare(runtime.keeper)).start({ ...launch, folder, address });
      // With a record the process may have run, so the session counts as started, and lost.
      if (!failure || readRecord(folder)) return;
      if (tried === KEEPERS_TRIED) throw new Error(`its keeper stopped at once (${failure.died})`);
    }
  }

  #takeSpare(): Spare | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    return spare?.usable ? spare : undefined;
  }
}
