import { DroverError } from '../../base/errors';
import { settingsSchema, type Settings } from '../../core/settings';
import { JITLESS } from '../../core/stored';
import type { Ledger } from './ledger';
import { stored, type Values } from './values';

/** The machine settings. */
export class MachineSettings {
  #chosen: Record<string, unknown>;
  #filled: Settings;

  constructor(
    values: Values,
    private readonly ledger: Ledger,
  ) {
    const chosen = Object.entries(values.get(stored.settings) ?? {});
    const valid = chosen.filter(([name, value]) => settingsSchema.safeParse({ [name]: value }, JITLESS).success);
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
    await this.ledger.setValues(stored.settings.set(chosen));
    return this.#filled;
  }
}
