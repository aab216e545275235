import { nameFiles, oneLine } from '../../base/text';
import type { PublishingView, PullRequestCommentView, PullRequestView } from '../forge/wording';
import type { Question } from '../question/question';
import type { Conflict, DiffSize } from '../review/review';
import type { DispatcherView } from '../scheduling/dispatchers';
import type { QueuePlace } from '../scheduling/start-order';
import type { SessionView } from '../session/session';
import type { Workspace } from '../workspace/workspace';
import type { OutOfReach } from './placement';
import type { StepResult } from './progress';
import type { Priority, TaskSpec } from './spec';
import type { Attempt, Phase, TaskState } from './task';
import type { Usage } from './usage';

export interface OpinionView {
  readonly agent: string;
  /** `stale`: the work has changed since. `none`: there is no verdict, and `why` may say why not. */
  readonly standing: 'reviewed' | 'stale' | 'none';
  readonly why?: string;
  readonly summary?: string;
  /** The findings that have been neither sent nor dismissed. */
  readonly serious: number;
  readonly minor: number;
}

interface CandidateView {
  /** The ids of all the candidates, its own included. */
  readonly of: readonly string[];
  readonly choice: 'open' | 'picked' | 'dropped';
}

/** A task as clients see it in a list. Its first seven fields are always present. */
export interface TaskView {
  readonly id: string;
  readonly title: string;
  readonly state: TaskState;
  /** One word for why it is queued, waiting or failed. */
  readonly reason: string | null;
  readonly attempts: number;
  readonly branch: string | null;
  readonly worktree: string | null;

  /** The reason as a sentence. */
  readonly detail?: string;
  /** It is queued behind a task that cannot finish without a person: one that failed, or was cancelled or removed. */
  readonly blocked?: boolean;
  /** When a queued task's wait ends, where that is known. */
  readonly startsAtMs?: number;
  readonly phase?: Phase;
  /** While it is in the merge queue: what is happening to it. */
  readonly landing?: string;
  readonly createdAtMs: number;
  /** For a draft or a queued task. */
  readonly queuePlace?: QueuePlace;
  readonly stateSinceMs: number;
  readonly repos: readonly string[];
  readonly base?: string;
  readonly after: readonly string[];
  /** It is one of several tasks for the same prompt. */
  readonly candidate?: CandidateView;
  /** The task whose agent queued it. */
  readonly parent?: string;
  /** The tasks that its agent has queued. */
  readonly subtasks?: readonly string[];
  readonly priority: Priority;
  readonly agent: string;
  readonly model?: string;
  /** It has no steps: the user drives it, and finishes it. */
  readonly interactive: boolean;
  /** None of its steps is a prompt, so its `agent` has no part in it. */
  readonly commandsOnly?: boolean;
  /** It works in the user's own folder, so it has nothing to land or to put back. */
  readonly inPlace: boolean;
  /** Its processes run in a sandbox. */
  readonly sandboxed?: boolean;
  /** The executor that it runs or ran on. Until it starts, those that it may go to, joined by "or". */
  readonly executor?: string;
  /** That executor does not answer. The task's processes go on there. */
  readonly outOfReach?: OutOfReach & { readonly cancelling?: boolean };
  /** The hosts that the sandbox has refused. `allowHosts` lets them through. */
  readonly blockedHosts?: readonly string[];
  /** A sandboxed task's changed files that other programs will run once they land, such as hooks and workflows. */
  readonly runsElsewhere?: readonly string[];
  readonly steps: number;
  /** The step at hand, counted from 0. */
  readonly step?: number;
  /** The live session that does the task's work now. */
  readonly session?: SessionView;
  /** The names of the repository's scripts that are running in its workspace. */
  readonly scripts?: readonly string[];
  readonly respawn?: { readonly phase: string; readonly cycle: number };
  /** How many of its questions are open. */
  readonly questions: number;
  /** The command that it waits for permission to run, cut to one line. */
  readonly permission?: string;
  /** The earliest deadline of those questions. */
  readonly deadline?: Question['deadline'];
  /** It has a deadline for questions, which cannot answer those that are open. */
  readonly noDeadline?: boolean;
  /** Until its first step: where it would wait for a person although it has a deadline for questions, a sentence each. */
  readonly mayWait?: readonly string[];
  /** The start of the summary. `TaskDetail` has all of it. */
  readonly summary?: string;
  /** What the whole change does as it now stands, cut short like the summary. */
  readonly description?: string;
  readonly warning?: string;
  /** Why the work may be incomplete whatever its check says: a refused command, or a job that was stopped early. */
  readonly caveats?: readonly string[];
  /** The installed packages and huge files that it adds. One of its caveats is about them. */
  readonly bulky?: readonly string[];
  /** The files that hold conflict markers that the base does not have. */
  readonly markers?: readonly string[];
  /** How many things its agent decided by itself, if any. `TaskDetail` has them as `assumptions`. */
  readonly assumed?: number;
  readonly usage: Usage;
  readonly diff?: DiffSize;
  /** Changes have been requested of it, so there is a diff since that review. */
  readonly reviewed?: boolean;
  readonly check?: 'passed' | 'failed' | 'stale';
  /** How it makes that check easier to pass: by deleting or skipping tests, or by changing the check's own script. */
  readonly weakened?: readonly string[];
  /** How its review by an agent stands, if it has a reviewer. */
  readonly opinion?: OpinionView;
  /** Its check has both failed and passed on the very same files. */
  readonly flaky?: boolean;
  /** Its check fails, and also does on the commit that it started from. */
  readonly failsOnBase?: boolean;
  /** It was landed without its check. */
  readonly landedUnchecked?: boolean;
  readonly conflicts: readonly Conflict[];
  /** The forecast has not finished with it, so it may have more conflicts than those. */
  readonly conflictsPending?: boolean;
  /** The address of the issue that it was made from. */
  readonly issue?: string;
  /** Only from `submit`: nothing was queued, since the issue has this task already. */
  readonly alreadyQueued?: boolean;
  /** The latest one in each repository. */
  readonly pullRequests?: readonly PullRequestView[];
  readonly publishing?: PublishingView;
  readonly stale: boolean;
  readonly landed: boolean;
  readonly shelf?: 'archived' | 'removed';
}

export interface TaskDetail extends TaskView {
  readonly spec: TaskSpec;
  readonly workspace: Workspace;
  readonly results: readonly StepResult[];
  readonly assumptions: readonly string[];
  /** What people have said on its pull requests, oldest first. */
  readonly pullRequestComments?: readonly PullRequestCommentView[];
  /** Oldest first, as are the sessions. */
  readonly history: readonly Attempt[];
  readonly sessions: readonly SessionView[];
}

/** Where the user is told of damage. Each is told once, whichever of them hosted the engine that found it. */
export const audiences = ['command', 'editor'] as const;
export type Audience = (typeof audiences)[number];

export interface QueueView {
  readonly paused: boolean;
  /** Whether anything connected to the engine starts queued tasks. */
  readonly dispatching: boolean;
  /** Those that do, the earliest first. An engine of 0.1.0 does not say. */
  readonly dispatchers?: readonly DispatcherView[];
  readonly spentTodayUsd: number;
  /** Accounts whose tasks are held. */
  readonly holds: readonly { readonly agent: string; readonly text: string; readonly untilMs?: number }[];
  /** Things that the user should be told once: a restored database, a full disk. */
  readonly notices: readonly string[];
}

/** Gives a function from changed tasks to what is new in their landing. Tasks that land together share a line. */
export function landingNews({ namesTask = true } = {}): (tasks: readonly TaskView[]) => string[] {
  const told = new Map<string, string | undefined>();
  return (tasks) => {
    const titles = new Map<string, string[]>();
    for (const { id, title, landing } of tasks) {
      if (landing !== undefined && landing !== told.get(id) && !titles.get(landing)?.push(title))
        titles.set(landing, [title]);
      told.set(id, landing);
    }
    return [...titles].map(([step, [title = '', other]]) =>
      other || !namesTask ? step : `${oneLine(title, 50)}: ${step}`,
    );
  };
}

/** For tasks that were just removed: which of the others build on them. */
export function leftWithoutWords(removed: readonly TaskView[], others: readonly TaskView[]): string | undefined {
  const unlanded = removed.flatMap(({ id, landed }) => (landed ? [] : id));
  const titles = others.flatMap(({ after, title }) =>
    after.some((id) => unlanded.includes(id)) ? `"${oneLine(title, 40)}"` : [],
  );
  return titles.length > 0 ? `That work will not land, but it is the start of ${nameFiles(titles, 3)}.` : undefined;
}

export const whyNoCheckpoints = ({ id, title, landed }: TaskView): string =>
  landed
    ? `"${oneLine(title)}" has landed, so its checkpoints are now the parents of a ref under refs/drover/${id}/recovery.`
    : `"${oneLine(title)}" has no checkpoint yet. One is made at the end of each turn.`;

export const pendingConflicts = ({ conflicts }: Pick<TaskView, 'conflicts'>): string =>
  `${conflicts.length > 0 ? 'other ' : ''}conflicts not known yet`;
