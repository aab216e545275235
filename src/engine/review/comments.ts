import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { lineComments } from '../../core/forge/views';
import { openFindings } from '../../core/opinions/opinion';
import {
  findQuote,
  lineAfter,
  MAX_COMMENTS,
  quoteLines,
  requestText,
  type LineComment,
} from '../../core/review/comments';
import { isLanding } from '../../core/task/lifecycle';
import type { Task } from '../../core/task/task';
import type { Checkout } from '../ports/git';
import type { Control } from '../run/control';
import { derivedId, randomId } from '../state/ids';
import type { State } from '../state/state';
import { stored } from '../state/values';
import { nameForAgent, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import type { Diffs } from './diffs';

const DISMISSED_REMEMBERED = 20;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger'> {
  readonly gitFor: GitFor;
  readonly workspaces: Workspaces;
  readonly control: Control;
  readonly diffs: Diffs;
}

type NewComment = Pick<LineComment, 'path' | 'side' | 'line' | 'text'> & {
  readonly repo: string;
  readonly endLine?: number;
  readonly key?: string;
};

interface Side {
  readonly git: Checkout;
  readonly from: string;
  readonly to: string;
  /** One of those two. */
  readonly revision: string;
}

/** Comments on lines, kept until they go to the agent together. */
export class Comments {
  constructor(private readonly parts: Parts) {}

  /** Each at the lines, and in the file, that it has moved to. Those on its pull requests come last. */
  async of(task: string): Promise<LineComment[]> {
    const { tasks, values } = this.parts;
    const comments = [...this.#stored(task), ...lineComments(tasks.get(task), values.get(stored.feedback(task)) ?? {})];
    if (comments.length === 0) return [];
    const sideOf = await this.#sides(task).catch(() => undefined);
    const moved: LineComment[] = [];
    // Where git cannot say, as when the repository has gone, a comment is still worth showing where it was.
    for (const comment of comments) moved.push(await followed(sideOf?.(comment), comment).catch(() => comment));
    return moved.map(({ revision, ...shown }) => shown);
  }

  async add(task: string, { key, endLine: givenEnd, ...where }: NewComment): Promise<LineComment> {
    const id = key === undefined ? randomId() : derivedId([task, key]);
    const [line, endLine] = [Math.min(where.line, givenEnd ?? where.line), Math.max(where.line, givenEnd ?? 0)];
    const side = (await this.#sides(task))(where);
    const content = side && (await side.git.fileAt(side.revision, await pathOnSide(side, where)));
    const quote = content && quoteLines(content.toString(), line, endLine);
    if (!side || quote === undefined) {
      const why = content
        ? 'line. If you have just added it, save the file'
        : 'file. Its path starts at the top of the repository';
      throw new DroverError(
        'line_unknown',
        `Cannot comment on line ${endLine} of ${oneLine(where.path)}: the task has no such ${why}.`,
      );
    }

    const earlier = this.#stored(task);
    if (earlier.filter(({ sent }) => !sent).length >= MAX_COMMENTS)
      throw new DroverError('too_many_comments', `There are ${MAX_COMMENTS} unsent comments. Request changes first.`);
    const repeated = earlier.find((each) => each.id === id);
    const comment = repeated ?? { id, ...where, line, endLine, quote, sent: false, atMs: this.parts.clock.now() };
    await this.#store(
      task,
      repeated ? earlier : [...earlier, { ...comment, revision: side.revision }].slice(-MAX_COMMENTS),
    );
    return { ...comment, revision: undefined };
  }

  async edit(task: string, id: string, text: string): Promise<LineComment> {
    const comment = this.#stored(task).find((each) => each.id === id);
    if (!comment) throw new DroverError('comment_unknown', `There is no comment "${oneLine(id)}" on this task.`);
    if (comment.sent) throw new DroverError('comment_sent', 'The agent has that comment already. Add another.');
    const edited = { ...comment, text };
    await this.#store(
      task,
      this.#stored(task).map((each) => (each.id === id ? edited : each)),
    );
    return (await this.of(task)).find((each) => each.id === id) ?? edited;
  }

  /** For a reviewer's finding, this is dismissing it. */
  async delete(task: string, id: string): Promise<void> {
    const { tasks, ledger } = this.parts;
    const finding = this.#stored(task).find((each) => each.id === id && each.reviewer !== undefined && !each.sent);
    const left = this.#stored(task).filter((each) => each.id !== id);
    const { opinion } = tasks.get(task).review;
    if (!finding || !opinion) return this.#store(task, left);
    const said = oneLine(`${finding.path}:${finding.line}: ${finding.text}`, 300);
    const dismissed = [...(opinion.dismissed ?? []), said].slice(-DISMISSED_REMEMBERED);
    await ledger.commit(task, {
      review: { opinion: { ...opinion, ...openFindings(left), dismissed } },
      values: stored.comments(task).set(left),
      notes: [{ kind: 'answer', text: `Dismissed a finding: ${said}` }],
    });
  }

  async request({ id }: Task, text: string | undefined, key: string | undefined): Promise<void> {
    await this.parts.diffs.catchUp(id);
    const shown = await this.of(id);
    const task = this.parts.tasks.get(id);
    // Read again after the wait, so that a second request at the same moment finds them sent.
    const comments = this.#stored(id);
    const unsent = comments.filter(({ sent }) => !sent).map((each) => ({ ...each, ...placeIn(shown, each.id) }));
    if (isLanding(task.status))
      throw new DroverError('wrong_state', `"${task.spec.title}" is landing, so it cannot take changes now.`);
    if (text === undefined && unsent.length === 0)
      throw new DroverError('nothing_to_request', 'Comment on a line, or say what should change.');

    const nameOf = (comment: LineComment) => nameForAgent(task, comment);
    const { checkpoints: reviewed, opinion } = task.review;
    const change = {
      key,
      review: {
        reviewed,
        opinion: opinion && {
          ...opinion,
          serious: 0,
          minor: 0,
          returned: opinion.returned ?? (opinion.serious > 0 || undefined),
        },
      },
      values: stored.comments(id).set(comments.map((comment) => ({ ...comment, sent: true }))),
    };
    await this.parts.control.sendBack(id, requestText(text, unsent, nameOf), change);
  }

  #stored(task: string): readonly LineComment[] {
    return this.parts.values.get(stored.comments(task)) ?? [];
  }

  /** Finds the side of the task's diff, as it is now, that a comment is on. */
  async #sides(task: string): Promise<(comment: Pick<LineComment, 'repo' | 'side'>) => Side | undefined> {
    const { gitFor, workspaces, diffs } = this.parts;
    await workspaces.rescan(task);
    const at = await gitFor(task);
    const all = await diffs.ends(task, { from: 'base', to: 'now' }, at);
    return ({ repo, side }) => {
      const ends = all.find((each) => each.repo === repo);
      return ends && { git: at(repo), ...ends, revision: side === 'old' ? ends.from : ends.to };
    };
  }

  async #store(task: string, comments: readonly LineComment[]): Promise<void> {
    await this.parts.ledger.commit(task, { values: stored.comments(task).set(comments) });
  }
}

function placeIn(comments: readonly LineComment[], id: string): Partial<LineComment> {
  const found = comments.find((each) => each.id === id);
  return found ? { path: found.path, line: found.line, endLine: found.endLine } : {};
}

/** A comment names its file as the task now has it, which on the base's side may be another name. */
async function pathOnSide(
  { git, from, to }: Side,
  { side, path }: Pick<LineComment, 'side' | 'path'>,
): Promise<string> {
  return (side === 'old' && (await git.changes(from, to)).find((file) => file.path === path)?.oldPath) || path;
}

async function followed(side: Side | undefined, given: LineComment): Promise<LineComment> {
  if (!side) return given;
  const { git, from, to, revision: now } = side;
  const { revision: then, quote } = given;
  const path = await pathOnSide(side, given);
  // On the base's side it stays in its file, but is shown under the name that the task now gives that file.
  const renamed = given.side === 'old' && (await git.changes(from, to)).find(({ oldPath }) => oldPath === path);
  const comment = renamed ? { ...given, path: renamed.path } : given;
  if (then === now) return comment;
  // Release 0.1.0 stored no revision, and git forgets one that nothing refers to. The quoted lines are then all there is.
  const changes = then === undefined ? undefined : await git.changes(then, now).catch(() => undefined);
  const file = changes?.find((each) => (each.oldPath ?? each.path) === path);
  if (changes && (!file || file.status === 'deleted')) return comment;

  const hunks = then !== undefined && file ? await git.hunks(then, now, file) : [];
  const line = lineAfter(comment.line, hunks);
  const moved = { ...comment, path: (comment.side === 'new' && file?.path) || comment.path };
  // A diff shows lines that were moved, or changed with their neighbours, as deleted. They may still be there.
  const inHunk = hunks.some(({ before }) => comment.line >= before.start && comment.line < before.start + before.count);
  const content = (!changes || inHunk) && quote.trim() ? await git.fileAt(now, file?.path ?? path) : undefined;
  const quoted = content && findQuote(content.toString(), quote, line);
  const isNew = (at: number) =>
    !changes || hunks.some(({ after }) => at >= after.start && at < after.start + after.count);
  if (quoted !== undefined && isNew(quoted))
    return { ...moved, line: quoted, endLine: quoted + comment.endLine - comment.line };
  return { ...moved, line, endLine: Math.max(line, lineAfter(comment.endLine, hunks)) };
}
