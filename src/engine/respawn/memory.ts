import { paragraphs } from '../../base/text';
import type { Memory } from '../../core/respawn/prompts';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Run } from '../state/run';

const MAX_COMMITS = 20;
const MAX_FILES = 60;
const TIMELINE_DEPTH = 20_000;

/** What the store and git remember of the job. `goal` is the prompt of the step that respawn wraps, if it wraps one. */
export async function recall(run: Run, goal: string | undefined, inFull: boolean): Promise<Memory> {
  return {
    goal: goal ?? (inFull ? await firstRequest(run) : ''),
    answers: run.parts.questions.usersAnswers(run.id),
    committed: inFull ? await workSoFar(run) : '',
    checkCommand: run.task.spec.check?.command ?? '',
  };
}

/** The task's own prompt, or for a session the first thing that the user typed. */
async function firstRequest({ task, id, parts }: Run): Promise<string> {
  const prompts = task.spec.steps.flatMap((step) => (step.kind === 'prompt' ? step.text : []));
  if (prompts.length > 0) return paragraphs(...prompts);
  const first = (await parts.files.readTimeline(id, TIMELINE_DEPTH)).find(({ kind }) => kind === 'prompt');
  return first?.detail ?? first?.text ?? task.spec.title;
}

async function workSoFar({ task, parts }: Run): Promise<string> {
  const environment = await parts.environments.of(task);
  const described = taskReposOf(task.workspace).map(async ({ repo, row: { start, saved, worktree } }) => {
    if (!saved) return undefined;
    const git = parts.git.at(repo.path, environment);
    const [subjects, files] = await Promise.all([
      git.subjects(start, saved.head, MAX_COMMITS),
      git.changes(start, saved.files),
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
