import type { Environment } from '../../base/environment';
import { bypassRefusal, withIssue, type IssueSummary } from '../../core/forge/issue';
import { placementsOf } from '../../core/task/placement';
import type { TaskSpec } from '../../core/task/spec';
import { invalidTask } from '../../core/task-file/problem';
import type { TaskEntry } from '../../core/task-file/read-tasks';
import type { Workspace } from '../../core/workspace/workspace';
import type { Forge, IssueQuery } from '../ports/forge';
import type { Git } from '../ports/git';
import type { State } from '../state/state';

interface Parts extends Pick<State, 'tasks' | 'settings'> {
  readonly git: Git;
  readonly forge: Forge;
}

/** The checkout that a task is queued in, and the submitter's variables. */
interface Asker {
  readonly root: string;
  readonly environment: Environment;
}

/** Reads the issues that tasks are made from. */
export class Issues {
  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  async list({ root, environment }: Asker, query: IssueQuery, signal: AbortSignal): Promise<IssueSummary[]> {
    const found = await (await this.parts.forge.open(root, environment, [])).issues(query, signal);
    const live = this.liveTasks();
    return found.map((issue) => ({ ...issue, task: live.get(issue.url) }));
  }

  /** By the address of its issue: each task that has not ended. */
  liveTasks(): Map<string, string> {
    const states = ['draft', 'queued', 'running', 'waiting', 'review'] as const;
    const live = this.parts.tasks.query({ states, shelves: ['none', 'archived'] });
    return new Map(live.flatMap(({ id, spec }) => (spec.issue?.url === undefined ? [] : [[spec.issue.url, id]])));
  }

  /** The spec with its issue as that stands now, or a refusal. */
  async quote(entry: TaskEntry, spec: TaskSpec, { repos }: Workspace, { root, environment }: Asker): Promise<TaskSpec> {
    const { git, forge, settings } = this.parts;
    if (!spec.issue) return spec;
    const site = await forge.open(root, environment, Object.values(entry.env));
    const content = await site.issue(spec.issue.written, await git.at(root, environment).remotes(), this.signal);
    if (!content.isOpen) throw invalidTask([entry.problem('issue', `${content.url} is closed. Reopen it first.`)]);
    const quoted = withIssue(spec, repos[0]?.path === root ? content : { ...content, reference: content.url });
    const refusal = bypassRefusal(quoted, placementsOf(spec, settings().executors));
    if (refusal) throw invalidTask([entry.problem('issue', refusal)]);
    return quoted;
  }
}
