import { messageOf } from '../../base/errors';
import { formatDuration } from '../../base/text';
import { retryDelayMs } from '../../core/scheduling/timing';
import { failsOnBase, isActive, type Task } from '../../core/task/task';
import { boundedFailure } from '../../core/turn/prompts';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Questions } from '../questions/questions';
import type { LiveAgents } from '../sessions/live-agents';
import type { TaskSessions } from '../sessions/task-sessions';
import { merged, type Change } from '../state/change';
import type { Failure } from '../state/run';
import type { State } from '../state/state';
import { stepEnded } from '../turn/results';
import type { Workspaces } from '../workspace/workspaces';
import { workMessage } from './committing';

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly questions: Questions;
  readonly sessions: TaskSessions;
  readonly live: LiveAgents;
  readonly workspaces: Workspaces;
}

/** What is done for a task whose run ends early. It has to get to its end on a full disk, or with the worktree gone. */
export class WrapUp {
  constructor(private readonly parts: Parts) {}

  /** With `task`, the sessions that the user opened are left running. */
  async endSessions(id: string, whose: 'all' | 'task'): Promise<void> {
    const { live, sessions } = this.parts;
    const open = sessions.of(id).filter(({ exit, owner }) => !exit && (whose === 'all' || owner === 'task'));
    const ends = open.map(async (session) => {
      if (session.kind === 'agent') await live.end(session);
      await sessions.recordExit(session.id, await sessions.end(session));
    });
    await Promise.all(ends);
  }

  async endSessionsAndSave(id: string, whose: 'all' | 'task'): Promise<void> {
    const { tasks, workspaces } = this.parts;
    await this.#noteFault(id, this.endSessions(id, whose));
    const task = tasks.get(id);
    if (isActive(task) && mainWorktreeOf(task.workspace).worktree)
      await this.#noteFault(id, workspaces.checkpoint(id, 'Stopped'));
  }

  /** For a task that has to wait in the middle of a turn, so that what changes after this is known to be the user's. */
  async saveOpenTurn(id: string): Promise<void> {
    const { tasks, workspaces } = this.parts;
    const turn = tasks.get(id).progress?.turn;
    if (turn && !turn.end && !turn.held) await this.#noteFault(id, workspaces.checkpoint(id, 'Before waiting'));
  }

  commitWork(id: string, signal: AbortSignal): Promise<void> {
    const { tasks, workspaces } = this.parts;
    return this.#noteFault(id, workspaces.commit(id, workMessage(tasks.get(id)), signal));
  }

  /** Withdraws the open questions in the same change. On its own, that would tell the next engine to carry on. */
  async conclude(id: string, outcome: Change): Promise<void> {
    const { ledger, questions } = this.parts;
    await ledger.commit(id, merged(questions.withdrawal(questions.openFor(id)), outcome));
  }

  async #noteFault(id: string, work: Promise<unknown>): Promise<void> {
    await work.catch((error: unknown) => this.parts.ledger.note(id, { kind: 'warning', text: messageOf(error) }));
  }
}

/** The end of a failed attempt: queued for the next if its policy has one left, else failed. */
export function failing(task: Task, { reason, message }: Failure, nowMs: number): Change {
  const detail = boundedFailure(message);
  const steps = stepEnded(task, task.progress?.step && { outcome: 'failed', output: detail }, true, nowMs);
  const { retry } = task.spec;
  const isHopeless = reason === 'budget' || (reason === 'check' && failsOnBase(task));
  if (!retry || isHopeless || task.attempts >= retry.attempts || task.progress?.checkOnly) {
    return merged(steps, { status: { state: 'failed', reason, detail }, task: { lastFailure: detail } });
  }
  const delayMs = retryDelayMs(retry, task.attempts);
  const text = `Attempt ${task.attempts} of ${retry.attempts} failed, so the next starts in ${formatDuration(delayMs)}`;
  return merged(steps, {
    status: { state: 'queued', notBefore: { atMs: nowMs + delayMs, reason: 'backoff' } },
    task: { lastFailure: detail, progress: undefined, respawn: undefined, caveats: undefined },
    notes: [{ kind: 'decision', text, detail }],
  });
}
