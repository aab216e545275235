import { paragraphs } from '../../base/text';
import type { Memory } from '../../core/respawn/prompts';
import type { Task } from '../../core/task/task';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Questions } from '../questions/questions';
import type { State } from '../state/state';
import type { GitFor } from '../workspace/own-work';

const MAX_COMMITS = 20;
const MAX_FILES = 60;
const TIMELINE_DEPTH = 20_000;

interface Parts extends Pick<State, 'taskFiles'> {
  readonly questions: Questions;
  readonly gitFor: GitFor;
}

/** What the store and git remember of a job, for an agent whose context has been cleared. */
export class JobMemory {
  constructor(private readonly parts: Parts) {}

  /** `goal` is the prompt of the step that respawn wraps, if it wraps one. */
  async recall(task: Task, goal: string | undefined, inFull: boolean): Promise<Memory> {
    return {
      goal: goal ?? (inFull ? await this.#firstRequest(task) : ''),
      answers: this.parts.questions.usersAnswers(task.id),
      committed: inFull ? await this.#workSoFar(task) : '',
      checkCommand: task.spec.check?.command ?? '',
    };
  }

  /** The task's own prompt, or for a session the first thing that the user typed. */
  async #firstRequest({ id, spec }: Task): Promise<string> {
    const prompts = spec.steps.flatMap((step) => (step.kind === 'prompt' ? step.text : []));
    if (prompts.length > 0) return paragraphs(...prompts);
    const first = (await this.parts.taskFiles.readTimeline(id, TIMELINE_DEPTH)).find(({ kind }) => kind === 'prompt');
    return first?.detail ?? first?.text ?? spec.title;
  }

  async #workSoFar({ id, workspace }: Task): Promise<string> {
    const at = await this.parts.gitFor(id);
    const described = taskReposOf(workspace).map(async ({ repo, row: { start, saved, worktree } }) => {
      if (!saved) return undefined;
      const [subjects, files] = await Promise.all([
        at(repo.path).subjects(start, saved.head, MAX_COMMITS),
        at(repo.path).changes(start, saved.files),
      ]);
      const listed = files.slice(0, MAX_FILES).map(({ path, status }) => `- ${path} (${status})`);
      if (files.length > MAX_FILES) listed.push(`- and ${files.length - MAX_FILES} more`);
      return paragraphs(
        subjects.length > 0 && ['Commits, the latest first:', ...subjects.map((subject) => `- ${subject}`)].join('\n'),
        listed.length > 0 && [`Files changed in ${worktree ?? repo.path}:`, ...listed].join('\n'),
      );
    });
    return paragraphs(...(await Promise.all(described)));
  }
}
