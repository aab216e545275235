import type { Logger } from '../../base/logger';
import type { Settings } from '../../core/settings';
import type { Agents } from '../ports/agents';
import type { Git } from '../ports/git';
import type { TaskFiles } from '../ports/store';
import type { System } from '../ports/system';
import type { Ledger } from '../state/ledger';
import type { ReposOf } from '../workspace/repos-of';
import type { Views } from './views';

export interface OverviewParts {
  readonly ledger: Ledger;
  readonly files: TaskFiles;
  readonly views: Views;
  readonly reposOf: ReposOf;
  readonly agents: Agents;
  readonly git: Git;
  readonly system: System;
  readonly settings: () => Settings;
  /** Where state lives. */
  readonly home: string;
  readonly logger: Logger;
}
