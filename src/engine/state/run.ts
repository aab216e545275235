import type { Logger } from '../../base/logger';
import { unlessAborted } from '../../base/scope';
import type { Settings } from '../../core/settings';
import type { Progress, Turn } from '../../core/task/progress';
import type { Phase, Task } from '../../core/task/task';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Judge } from '../advice/judge';
import type { Agents } from '../ports/agents';
import type { Git } from '../ports/git';
import type { CallMcpTool } from '../ports/mcp';
import type { Sessions } from '../ports/sessions';
import type { TaskFiles } from '../ports/store';
import type { Questions } from '../questions/questions';
import type { Command, CommandResult, Commands } from '../sessions/commands';
import type { LiveAgents } from '../sessions/live-agents';
import type { LaunchAgent } from '../sessions/start-agent';
import type { Workspaces } from '../workspace/contract';
import type { Change } from './change';
import type { Environments } from './environments';
import type { Holds } from './holds';
import type { Ledger } from './ledger';

export interface RunParts {
  readonly ledger: Ledger;
  readonly files: TaskFiles;
  readonly environments: Environments;
  readonly workspaces: Workspaces;
  readonly git: Git;
  readonly questions: Questions;
  readonly commands: Commands;
  readonly sessions: Sessions;
  readonly agents: Agents;
  readonly live: LiveAgents;
  readonly launchAgent: LaunchAgent;
  readonly holds: Holds;
  readonly judge: Judge;
  readonly callMcpTool: CallMcpTool;
  readonly settings: () => Settings;
  readonly isDispatching: () => boolean;
  readonly logger: Logger;
}

/**
 * One stretch of a task's running, from a start or a resume until it finishes or has to wait. It keeps nothing that
 * matters: a new run, in this engine or the next, carries on from the task's stored progress.
 */
export class Run {
  /** It is waiting for something outside the engine, so the engine can close without cutting anything short. */
  parked = false;

  constructor(
    readonly id: string,
    readonly parts: RunParts,
    readonly signal: AbortSignal,
  ) {}

  get task(): Task {
    return this.parts.ledger.task(this.id);
  }

  get progress(): Progress {
    return required(this.task.progress, 'progress');
  }

  get turn(): Turn {
    return required(this.progress.turn, 'turn');
  }

  get folder(): string {
    return required(mainWorktreeOf(this.task.workspace).worktree, 'folder');
  }

  /** A name that nothing else in this task has. Storing `serial` uses it up. */
  nextKey(prefix: string): { key: string; serial: number } {
    const serial = this.progress.serial + 1;
    return { key: `${prefix}:${this.task.attempts}:${serial}`, serial };
  }

  /** Commits a change, and with it these fields of the progress. A run that has been stopped changes nothing. */
  async commit(progress: Partial<Progress>, change: Change = {}): Promise<void> {
    this.signal.throwIfAborted();
    const task = { ...change.task, progress: { ...this.progress, ...progress } };
    await this.parts.ledger.commit(this.id, { ...change, task });
  }

  commitTurn(turn: Partial<Turn>, change?: Change): Promise<void> {
    return this.commit({ turn: { ...this.turn, ...turn } }, change);
  }

  async enter(phase: Phase): Promise<void> {
    const { status } = this.task;
    if (status.state !== 'running' || status.phase !== phase)
      await this.commit({}, { status: { state: 'running', phase } });
  }

  /** Waits for the next change to this task or the queue, or until `atMs`. */
  async nextChange(atMs?: number, signal = this.signal): Promise<undefined> {
    await this.park(this.parts.ledger.nextChange(this.id, signal, atMs));
  }

  /** Runs a command in the task's workspace, or finds the one that was started under this key. */
  async command(command: Command): Promise<CommandResult> {
    const { commands } = this.parts;
    await this.park(unlessAborted(commands.exitOf(await commands.start(this.id, command)), this.signal));
    return commands.run(this.id, command, this.signal);
  }

  async park<Value>(waiting: Promise<Value>): Promise<Value> {
    this.parked = true;
    try {
      return await waiting;
    } finally {
      this.parked = false;
    }
  }

  /** An engine that only `drover list` or the like is hosting follows what runs, but starts nothing. */
  async untilDispatching(): Promise<void> {
    while (!this.parts.isDispatching()) await this.nextChange();
  }
}

function required<Value>(value: Value | undefined, name: string): Value {
  if (value === undefined) throw new Error(`A running task has no ${name}.`);
  return value;
}
