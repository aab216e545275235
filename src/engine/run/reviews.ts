import { basename, isAbsolute, relative } from 'node:path';
import { hasCode, messageOf } from '../../base/errors';
import { unlessAborted } from '../../base/scope';
import { count } from '../../base/text';
import { isBudgetSpent } from '../../core/opinions/family';
import { isCurrent, openFindings } from '../../core/opinions/opinion';
import { FINDINGS_OPENING, reviewerSpec, reviewPrompt, type Finding } from '../../core/opinions/reviewer';
import { findingsText } from '../../core/opinions/wording';
import { MAX_COMMENTS, quoteLines, requestText, type LineComment } from '../../core/review/comments';
import type { FileChange } from '../../core/review/review';
import type { Reviewer } from '../../core/task/spec';
import { isInteractive, type Task } from '../../core/task/task';
import { rowOf, taskReposOf, type Repo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { Change } from '../state/change';
import { historyOf } from '../state/history';
import { derivedId } from '../state/ids';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import { stored } from '../state/values';
import { nameForAgent, originOf, type GitFor } from '../workspace/own-work';
import { SCRATCH_ID_LENGTH, type Scratch } from '../workspace/scratch';
import type { Workspaces } from '../workspace/workspaces';
import type { ReviewEnd, ReviewerSession } from './reviewer-session';

const EARLIER_FINDINGS_TOLD = 20;

/** One repository's change, as the reviewer has it. */
interface Reviewed {
  readonly repo: string;
  readonly git: Checkout;
  readonly from: string;
  readonly to: string;
  readonly files: readonly FileChange[];
  /** The reviewer's copy. */
  readonly copy?: string;
}

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'environments'> {
  readonly gitFor: GitFor;
  readonly workspaces: Workspaces;
  readonly scratch: Scratch;
  readonly session: ReviewerSession;
}

/** Has a task's reviewer read its work, in a scratch copy so that it cannot change it, and stores what that finds. */
export class Reviews {
  constructor(private readonly parts: Parts) {}

  /** Reviews the work, unless that has been done. Returns the turn to give the author, if findings are to go back. */
  async inRun(run: Run): Promise<{ text: string; also: Change } | undefined> {
    const { reviewer } = run.task.spec;
    if (!reviewer || !(run.progress.reviewing ?? run.task.review.diff?.files)) return undefined;
    if (run.progress.reviewing ?? !isCurrent(run.task.review)) await this.#review(run, reviewer);

    const { task, progress } = run;
    const { opinion, reviewRounds = 0 } = task.review;
    const hasAuthor = progress.conversations.length > 0 && !progress.finishing && !isInteractive(task);
    const mayReturn = hasAuthor && reviewRounds < reviewer.rounds && !isBudgetSpent(task, this.parts.tasks.find);
    // After the user's own edits, what to send is for the user to say.
    if (!opinion?.serious || !mayReturn || !isCurrent(task.review) || task.followUps.length > 0) return undefined;

    const comments = this.#comments(task);
    const serious = comments.filter(({ severity, sent }) => severity === 'serious' && !sent);
    const text = `Sent ${count(serious.length, 'serious finding')} to the agent (round ${reviewRounds + 1} of ${reviewer.rounds})`;
    return {
      text: requestText(undefined, serious, (comment) => nameForAgent(task, comment), FINDINGS_OPENING),
      also: {
        review: { opinion: { ...opinion, serious: 0, returned: true }, reviewRounds: reviewRounds + 1 },
        values: stored
          .comments(task.id)
          .set(comments.map((each) => ({ ...each, sent: each.sent || serious.includes(each) }))),
        notes: [{ kind: 'decision', text }],
      },
    };
  }

  async #review(run: Run, reviewer: Reviewer): Promise<void> {
    const { clock, workspaces, session } = this.parts;
    const { helper, work } = run.progress.reviewing ?? (await this.#begin(run, reviewer));
    let end: ReviewEnd | undefined;
    let found: LineComment[] = [];
    try {
      await this.#openCopy(run.task, helper, reviewer);
      end = await session.follow(run, helper, async () =>
        this.#prompt(run.task, await this.#reviewed(run.task, helper)),
      );
      const findings = end && 'verdict' in end ? end.verdict.findings : [];
      const repos = findings.length > 0 ? await this.#reviewed(run.task, helper) : [];
      const placing = findings.map(async (finding, index) => ({
        ...{ id: derivedId([helper, index], 6), reviewer: reviewer.agent, severity: finding.severity },
        ...{ sent: false, atMs: clock.now(), ...(await placed(finding, repos)) },
      }));
      found = await Promise.all(placing);
    } catch (error) {
      run.signal.throwIfAborted();
      if (hasCode(error, 'disk_full')) throw error;
      end = { why: `could not run: ${this.parts.environments.mask(run.id, messageOf(error))}` };
    }
    await workspaces.saveEdits(run.id);
    const dropped: Change = { notes: [{ kind: 'decision', text: 'Stopped the review, since a follow-up has come' }] };
    await run.commit({ reviewing: undefined }, end ? this.#recording(run.task, reviewer, work, end, found) : dropped);
    // Its copy has a branch, which should not outlast a command that ends with the task.
    await unlessAborted(this.parts.scratch.dropEndedReviews(), run.signal);
  }

  async #begin(run: Run, { agent }: Reviewer) {
    const { key, serial } = run.nextKey('review');
    const helper = derivedId([run.id, key], SCRATCH_ID_LENGTH);
    const reviewing = { helper, work: run.task.review.work ?? '' };
    const notes = [{ kind: 'decision', text: `Asked ${agent} to review it` }] as const;
    await run.commit({ serial, reviewing }, { status: { state: 'running', phase: 'reviewing' }, notes });
    return reviewing;
  }

  /** The copy is only read, so it has no setup, and none of the user's local files. */
  async #openCopy(task: Task, helper: string, reviewer: Reviewer): Promise<void> {
    const { environments, scratch } = this.parts;
    const { placement } = task;
    const repos = taskReposOf(task.workspace).map(({ repo, row }): Repo => ({
      path: repo.path,
      baseCommit: row.saved?.files ?? row.start,
      settings: { copy: [], scripts: {} },
    }));
    const spec = reviewerSpec(task.spec, reviewer, !!placement?.settings.kubernetes);
    const seed = { spec, placement, agent: { name: reviewer.agent, model: reviewer.model, account: '' } };
    await scratch.openForReview(helper, task, { seed, repos, secrets: await environments.read(task.id) });
  }

  async #reviewed(task: Task, helper: string): Promise<Reviewed[]> {
    const at = await this.parts.gitFor(task.id);
    const { workspace } = this.parts.tasks.get(helper);
    const reading = taskReposOf(task.workspace).map(async (taskRepo) => {
      const { path } = taskRepo.repo;
      const copied = workspace.repos.find((each) => each.path === path) ?? taskRepo.repo;
      const [git, to] = [at(path), copied.baseCommit];
      const from = await originOf(git, taskRepo, to);
      return {
        repo: path,
        git,
        from,
        to,
        files: await git.changes(from, to),
        copy: rowOf(workspace, copied)?.worktree,
      };
    });
    return Promise.all(reading);
  }

  async #prompt(task: Task, repos: readonly Reviewed[]): Promise<string> {
    const folderOf = (repo: string) => (repos.length > 1 ? basename(repo) : undefined);
    const patches = await Promise.all(repos.map(({ repo, git, from, to }) => git.patch(from, to, folderOf(repo))));
    const sent = this.#comments(task).filter((each) => each.sent && each.reviewer !== undefined);
    const prompt = reviewPrompt(task, {
      patch: patches.join(''),
      files: repos.flatMap(({ repo, files }) => files.map(({ path }) => [folderOf(repo) ?? [], path].flat().join('/'))),
      followUps: historyOf(this.parts.values, task).flatMap(
        ({ line, account }) => (account && line !== account && line) || [],
      ),
      earlier: sent.slice(-EARLIER_FINDINGS_TOLD).map(({ path, line, text }) => `${path}:${line}: ${text}`),
    });
    return this.parts.environments.mask(task.id, prompt);
  }

  /** A verdict takes the place of the findings that were left from the one before. A failure leaves those open. */
  #recording(task: Task, { agent }: Reviewer, work: string, end: ReviewEnd, found: readonly LineComment[]): Change {
    const verdict = 'verdict' in end ? end.verdict : undefined;
    const kept = this.#comments(task).filter((each) => !verdict || each.sent || each.reviewer === undefined);
    const comments = [...kept, ...found];
    const forgotten = new Set(kept.filter(({ sent }) => sent).slice(0, Math.max(0, comments.length - MAX_COMMENTS)));
    const failure = 'why' in end ? `${agent} ${end.why}` : undefined;
    const { dismissed } = task.review.opinion ?? {};
    const opinion = { agent, work, failure, summary: verdict?.summary, dismissed, ...openFindings(comments) };
    const text = failure ? `Not reviewed: ${failure}` : `Reviewed by ${agent}: ${findingsText(opinion)}`;
    return {
      review: { opinion },
      values: stored.comments(task.id).set(comments.filter((each) => !forgotten.has(each))),
      notes: [{ kind: failure ? 'warning' : 'check', text, detail: end.message }],
    };
  }

  #comments({ id }: Task): readonly LineComment[] {
    return this.parts.values.get(stored.comments(id)) ?? [];
  }
}

type Place = Pick<LineComment, 'repo' | 'path' | 'side' | 'line' | 'endLine' | 'quote' | 'revision' | 'text'>;

/** A finding is never dropped for naming a place that is not there. It then goes on the first file of the change. */
async function placed({ file, line, text }: Finding, repos: readonly Reviewed[]): Promise<Place> {
  const named = repos.flatMap((each) => namesIn(each, file).map((path) => ({ ...each, path, line, text })));
  const isChanged = ({ files, path }: (typeof named)[number]) => files.some((each) => each.path === path);
  const about = file ? `About ${file}:${line}: ${text}` : text;
  const others = repos.flatMap((each) =>
    each.files.slice(0, 1).map(({ path }) => ({ ...each, path, line: 1, text: about })),
  );
  for (const { repo, git, from, to, path, ...said } of [...named.filter(isChanged), ...named, ...others]) {
    for (const [side, revision] of [
      ['new', to],
      ['old', from],
    ] as const) {
      const content = (await git.fileAt(revision, path).catch(() => undefined))?.toString();
      if (content === undefined) continue;
      const at = Math.min(said.line, content.replace(/\n$/, '').split('\n').length);
      return {
        repo,
        path,
        side,
        revision,
        line: at,
        endLine: at,
        quote: quoteLines(content, at, at) ?? '',
        text: said.text,
      };
    }
  }
  return { repo: repos[0]?.repo ?? '', path: file, side: 'new', line, endLine: line, quote: '', text };
}

/** A model may name a file in full, as the diff does, or after its repository. */
function namesIn({ repo, copy }: Reviewed, file: string): string[] {
  const path = (copy && isAbsolute(file) ? relative(copy, file) : file).replaceAll('\\', '/').replace(/^\.\//, '');
  const bare = path.replace(/^[ab]\//, '');
  const folder = `${basename(repo)}/`;
  const names = [path, bare, bare.startsWith(folder) ? bare.slice(folder.length) : ''];
  return [...new Set(names)].filter((name) => name && !isAbsolute(name) && !name.split('/').includes('..'));
}
