import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { formatClock, HOUR_MS, MINUTE_MS } from '../../base/time';
import type { Forge, ForgeRepository, ForgeTrouble } from '../ports/forge';
import type { State } from '../state/state';
import { stored } from '../state/values';
import type { GitAt, GitFor } from '../workspace/own-work';

/** GitHub asks for at least this after a limit that names no time, and for longer each time that it comes again. */
const LEAST_PAUSE_MS = MINUTE_MS;

/** On whose behalf the forge and the remotes are reached. */
export interface Caller {
  readonly signal: AbortSignal;
  /** Set when the user asks. Otherwise it is Drover by itself, with the environment that it has kept. */
  readonly environment?: Environment;
}

export const troubleIn = (error: unknown): Partial<ForgeTrouble> =>
  error instanceof DroverError && error.code === 'gh_failed' ? error.data : {};

interface Parts extends Pick<State, 'clock' | 'values' | 'ledger' | 'environments'> {
  readonly forge: Forge;
  readonly gitFor: GitFor;
}

/** Reaches the forge and the remotes with a task's login, and keeps away from a forge that has asked for a pause. */
export class Access {
  #limitsInARow = 0;

  constructor(private readonly parts: Parts) {}

  /** It is stored, since a limit outlasts an engine. */
  get pausedUntilMs(): number {
    return this.parts.values.get(stored.forgePause) ?? 0;
  }

  async git(task: string, { signal, environment }: Caller): Promise<GitAt> {
    const { gitFor, environments } = this.parts;
    const at = await gitFor(task, environment ?? (await environments.read(task)).forgeEnvironment);
    return (folder) => at(folder, signal);
  }

  async forge<Result>(
    task: string,
    folder: string,
    caller: Caller,
    work: (site: ForgeRepository) => Promise<Result>,
  ): Promise<Result> {
    const { clock, ledger, environments, forge } = this.parts;
    if (!caller.environment && clock.now() < this.pausedUntilMs) throw this.#paused();
    const kept = await environments.read(task);
    const environment = caller.environment ?? kept.forgeEnvironment ?? kept.environment ?? {};
    try {
      const result = await work(await forge.open(folder, environment, await environments.secrets(task)));
      this.#limitsInARow = 0;
      // The user's call has got through, so the limit is over.
      if (caller.environment && clock.now() < this.pausedUntilMs) await ledger.setValues(stored.forgePause.set(0));
      return result;
    } catch (error) {
      const { trouble, untilMs } = troubleIn(error);
      if (trouble !== 'limit') throw error;
      const isNamed = untilMs !== undefined && untilMs > clock.now();
      // A call of the user's during a pause is no reason for a longer one.
      if (isNamed || clock.now() >= this.pausedUntilMs) {
        const ownMs = clock.now() + Math.min(HOUR_MS, LEAST_PAUSE_MS * 2 ** this.#limitsInARow++);
        await ledger.setValues(stored.forgePause.set(isNamed ? untilMs : ownMs));
      }
      throw this.#paused();
    }
  }

  #paused(): DroverError {
    const untilMs = this.pausedUntilMs;
    const message = `The rate limit for pull requests is used up, so Drover waits until ${formatClock(untilMs)}.`;
    return new DroverError('gh_failed', message, { trouble: 'limit', untilMs });
  }
}
