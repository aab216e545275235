import { head, paragraphs, tail } from '../../base/text';
import { choose, chosen } from '../../core/question/answers';
import { commitMessage } from '../../core/review/review';
import type { Progress } from '../../core/task/progress';
import { descriptionOf, type Task } from '../../core/task/task';
import { DEFAULT_REPAIRS } from '../../core/task-file/build-spec';
import { refusedCommitPrompt } from '../../core/turn/prompts';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Questions } from '../questions/questions';
import { historyChange } from '../state/history';
import { Failure, type Run } from '../state/run';
import type { State } from '../state/state';
import { hookRefusal } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';

const TRY_AGAIN = 'Try again';
const FAIL = 'Fail the task';

interface Parts extends Pick<State, 'values'> {
  readonly questions: Questions;
  readonly workspaces: Workspaces;
}

/** Commits a task's work. What a hook refuses goes to the agent, as a failed check does, and then to the user. */
export class Committing {
  constructor(private readonly parts: Parts) {}

  /** Returns what to tell the agent, if it has to mend something first. */
  async commit(run: Run): Promise<string | undefined> {
    for (;;) {
      if (run.progress.refusedMessage) await this.#askForMessage(run, run.progress.refusedMessage);
      const message = workMessage(run.task);
      try {
        await this.parts.workspaces.commit(run.id, message, run.signal);
        return undefined;
      } catch (error) {
        const { conversations, finishing, checkOnly, commitRepairs = 0 } = run.progress;
        const refusal = hookRefusal(error);
        if (!refusal || checkOnly) throw error;
        const allowed = run.task.spec.check?.repairs ?? DEFAULT_REPAIRS;
        if (conversations.length > 0 && !finishing && commitRepairs < allowed) {
          const text = `Sent a commit hook's refusal to the agent (repair ${commitRepairs + 1} of ${allowed})`;
          const notes = [{ kind: 'decision', text, detail: refusal.output } as const];
          await run.commit({ commitRepairs: commitRepairs + 1 }, { notes });
          return refusedCommitPrompt(message, refusal);
        }
        if (refusal.about !== 'message') throw error;
        const { key, serial } = run.nextKey('commit');
        const detail = paragraphs(tail(refusal.output, 4000), 'The message was:', head(message, 1000));
        await run.commit({ serial, commitRepairs, refusedMessage: { key, detail } });
      }
    }
  }

  /** The user's message becomes the task's description, so it is also the one that lands. */
  async #askForMessage(run: Run, { key, detail }: NonNullable<Progress['refusedMessage']>): Promise<void> {
    const { values, questions } = this.parts;
    const text = 'A hook refused the commit message. Write one that it will take.';
    const parts = [choose(text, [TRY_AGAIN, FAIL], true)];
    const asking = { key, kind: 'question', text, detail: { format: 'text', text: detail }, parts } as const;
    const question = await questions.ask(run.id, asking);
    const written = question.answer?.choices[0]?.text;
    const { checkpoints: checkpoint = 0, tree = '' } = run.task.review;
    const entry = { checkpoint, tree, commitMessage: written };
    await run.commit({ refusedMessage: undefined }, written ? historyChange(values, run.task, entry) : {});
    if (chosen(question) === FAIL)
      throw new Failure('error', paragraphs('A hook refused the commit message, and the changes are kept.', detail));
  }
}

/** The message for committing a task's work on its own branch. A later commit there holds only the latest turn's. */
export function workMessage(task: Task): string {
  // A message that was written for a hook goes to it whole.
  const isForHook = task.progress?.commitRepairs !== undefined;
  const { subject = task.spec.title, body } = (isForHook ? task.description : descriptionOf(task)) ?? {};
  const isFirst = taskReposOf(task.workspace).every(({ row }) => (row.saved?.head ?? row.start) === row.start);
  const byAgent = task.progress?.conversations.length && !task.progress.checkOnly;
  return commitMessage(subject, isFirst || isForHook ? body : byAgent ? task.summary : undefined);
}
