import type { Listeners } from '../../base/listeners';
import type { Logger } from '../../base/logger';
import type { Settings } from '../../core/settings';
import type { DroverEvent } from '../../core/task/events';
import type { TaskFiles } from '../ports/store';
import type { Clock } from '../ports/system';
import type { Background } from './background';
import type { Environments } from './environments';
import type { Ledger } from './ledger';
import type { Notifier } from './notifier';
import type { Tasks } from './tasks';
import type { Values } from './values';

/** The parts that the rest of the engine is built on. Each part picks from here only those that it uses. */
export interface State {
  readonly clock: Clock;
  readonly tasks: Tasks;
  readonly values: Values;
  readonly ledger: Ledger;
  readonly notifier: Notifier;
  /** Told each event once it is on disk. */
  readonly events: Listeners<DroverEvent>;
  readonly background: Background;
  readonly taskFiles: TaskFiles;
  readonly environments: Environments;
  readonly settings: () => Settings;
  readonly logger: Logger;
}
