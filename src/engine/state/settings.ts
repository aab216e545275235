import { DroverError } from '../../base/errors';
import { settingsSchema, type Settings } from '../../core/settings';
import type { Ledger } from './ledger';

const KEY = 'settings';
/** Compiling the schema would add to every start, for a handful of checks. */
const JITLESS = { jitless: true };

/** The machine settings. Only those that the user set are stored, so a new release can change a default. */
export class MachineSettings {
  #chosen: Record<string, unknown>;
  #filled: Settings;

  constructor(private readonly ledger: Ledger) {
    const stored = Object.entries((ledger.store.value(KEY) ?? {}) as Record<string, unknown>);
    const valid = stored.filter(([name, value]) => settingsSchema.safeParse({ [name]: value }, JITLESS).success);
    this.#chosen = Object.fromEntries(valid);
    this.#filled = settingsSchema.parse(this.#chosen, JITLESS);
  }

  readonly current = (): Settings => this.#filled;

  async change(changes: Readonly<Record<string, unknown>>): Promise<Settings> {
    const entries = Object.entries({ ...this.#chosen, ...changes });
    const chosen = Object.fromEntries(entries.filter(([, value]) => value !== null));
    const parsed = settingsSchema.safeParse(chosen, JITLESS);
    if (!parsed.success) {
      const faults = parsed.error.issues.map(({ path, message }) => `${['drover', ...path].join('.')}: ${message}`);
      throw new DroverError('invalid_settings', `No setting was changed. ${faults.join('; ')}.`);
    }
    this.#chosen = chosen;
    this.#filled = parsed.data;
    await this.ledger.remember({ [KEY]: chosen });
    return this.#filled;
  }
}
