import { join } from 'node:path';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { quoteLines, requestText, type LineComment } from '../../core/review/comments';
import { isLanding } from '../../core/task/lifecycle';
import type { Task } from '../../core/task/task';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Control } from '../run/control';
import { derivedId, randomId } from '../state/ids';
import type { State } from '../state/state';
import { stored } from '../state/values';
import type { GitFor } from '../workspace/own-work';
import type { Diffs } from './diffs';

/** More than an agent can deal with in one turn. Past it, the oldest of those already sent are forgotten. */
const MAX_COMMENTS = 200;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger'> {
  readonly gitFor: GitFor;
  readonly control: Control;
  readonly diffs: Diffs;
}

type NewComment = Pick<LineComment, 'path' | 'side' | 'line' | 'text'> & {
  readonly repo: string;
  readonly endLine?: number;
  readonly key?: string;
};

/** Comments on lines, kept until they go to the agent together. */
export class Comments {
  constructor(private readonly parts: Parts) {}

  of(task: string): readonly LineComment[] {
    return this.parts.values.get(stored.comments(task)) ?? [];
  }

  async add(task: string, { key, endLine: givenEnd, ...where }: NewComment): Promise<LineComment> {
    const id = key === undefined ? randomId() : derivedId([task, key]);
    const [line, endLine] = [Math.min(where.line, givenEnd ?? where.line), Math.max(where.line, givenEnd ?? 0)];
    const quote = await this.#quote(task, { ...where, line }, endLine);

    const earlier = this.of(task);
    if (earlier.filter(({ sent }) => !sent).length >= MAX_COMMENTS)
      throw new DroverError('too_many_comments', `There are ${MAX_COMMENTS} unsent comments. Request changes first.`);
    const repeated = earlier.find((each) => each.id === id);
    const comment = repeated ?? { id, ...where, line, endLine, quote, sent: false, atMs: this.parts.clock.now() };
    await this.#store(task, repeated ? earlier : [...earlier, comment].slice(-MAX_COMMENTS));
    return comment;
  }

  async edit(task: string, id: string, text: string): Promise<LineComment> {
    const comment = this.of(task).find((each) => each.id === id);
    if (!comment) throw new DroverError('comment_unknown', `There is no comment "${oneLine(id)}" on this task.`);
    if (comment.sent) throw new DroverError('comment_sent', 'The agent has that comment already. Add another.');
    const edited = { ...comment, text };
    await this.#store(
      task,
      this.of(task).map((each) => (each.id === id ? edited : each)),
    );
    return edited;
  }

  async delete(task: string, id: string): Promise<void> {
    await this.#store(
      task,
      this.of(task).filter((each) => each.id !== id),
    );
  }

  async request({ id }: Task, text: string | undefined, key: string | undefined): Promise<void> {
    await this.parts.diffs.catchUp(id);
    const task = this.parts.tasks.get(id);
    const comments = this.of(id);
    const unsent = comments.filter(({ sent }) => !sent);
    if (isLanding(task.status))
      throw new DroverError('wrong_state', `"${task.spec.title}" is landing, so it cannot take changes now.`);
    if (text === undefined && unsent.length === 0)
      throw new DroverError('nothing_to_request', 'Comment on a line, or say what should change.');

    const [first, ...others] = taskReposOf(task.workspace);
    const nameOf = ({ repo, path }: LineComment) =>
      repo === first?.repo.path
        ? path
        : join(others.find((taskRepo) => taskRepo.repo.path === repo)?.row.worktree ?? repo, path);
    const change = {
      key,
      review: { reviewed: task.review.checkpoints },
      values: stored.comments(id).set(comments.map((comment) => ({ ...comment, sent: true }))),
    };
    await this.parts.control.sendBack(id, requestText(text, unsent, nameOf), change);
  }

  async #quote(task: string, { repo, path, side, line }: NewComment, endLine: number): Promise<string> {
    const at = await this.parts.gitFor(task);
    const ends = (await this.parts.diffs.ends(task, { from: 'base', to: 'now' }, at)).find(
      (each) => each.repo === repo,
    );
    const git = at(repo);
    const renamed =
      ends && side === 'old' ? (await git.changes(ends.from, ends.to)).find((file) => file.path === path) : undefined;
    const content = ends && (await git.fileAt(side === 'old' ? ends.from : ends.to, renamed?.oldPath ?? path));
    const quote = content && quoteLines(content.toString(), line, endLine);
    if (quote === undefined)
      throw new DroverError(
        'line_unknown',
        `Cannot comment on line ${endLine} of ${oneLine(path)}: the task has no such line. If you have just added it, save the file.`,
      );
    return quote;
  }

  async #store(task: string, comments: readonly LineComment[]): Promise<void> {
    await this.parts.ledger.commit(task, { values: stored.comments(task).set(comments) });
  }
}
