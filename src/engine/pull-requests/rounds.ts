import { messageOf } from '../../base/errors';
import { count, formatUsd } from '../../base/text';
import {
  concernWords,
  conflictPrompt,
  forOneRound,
  headOf,
  isOpen,
  pullRequestsOf,
  roundPrompt,
  type Concern,
  type OwnPullRequest,
} from '../../core/forge/concerns';
import { hasUsersEdits, headsOf, type Situation } from '../../core/forge/decisions';
import { isBudgetSpent, spentUsd } from '../../core/opinions/family';
import { replyBody } from '../../core/forge/posts';
import type { Reply } from '../../core/forge/pull-request';
import { choose, chosen } from '../../core/question/answers';
import type { Question } from '../../core/question/question';
import type { Task } from '../../core/task/task';
import { taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Questions } from '../questions/questions';
import { workMessage } from '../run/committing';
import { merged, type Change } from '../state/change';
import { derivedId } from '../state/ids';
import type { State } from '../state/state';
import type { Workspaces } from '../workspace/workspaces';
import { troubleIn, type Access, type Caller } from './access';
import { notice, openConcerns, withPublishing, withPullRequests } from './changes';
import { mergeEnded, type Merges } from './merges';
import type { Watcher } from './watcher';

const ONE_MORE = 'One more round';
const LEAVE = 'Leave it to me';
const QUESTION_KEY = 'pull-request:';
/** The jobs of a matrix mostly fail alike. */
const MAX_LOGS = 4;
/** A `gh` that was posting outlives a killed engine. By this time it has posted or given up. */
const POST_AGAIN_MS = 3 * 60_000;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger' | 'environments' | 'settings'> {
  readonly questions: Questions;
  readonly workspaces: Workspaces;
  readonly access: Access;
  readonly watcher: Watcher;
  readonly merges: Merges;
}

/** Sends what a pull request asks for to the task's agent, and answers its reviewers afterwards. */
export class Rounds {
  constructor(private readonly parts: Parts) {}

  /** What is sent is marked as handled in the very change that gives it to the agent, so it is sent once. */
  async begin(id: string, caller: Caller, key?: string): Promise<void> {
    const { tasks, workspaces, merges } = this.parts;
    const all = openConcerns(this.parts, tasks.get(id));
    const concerns = forOneRound(all);
    const logs = await this.#logs(id, concerns, caller);
    const conflict = all.find((concern) => concern.kind === 'conflict');
    if (conflict && !tasks.get(id).review.publishing?.merge) {
      if (hasUsersEdits(tasks.get(id))) await workspaces.commit(id, workMessage(tasks.get(id)), caller.signal);
      await merges.planForRound(id, conflict.repo, conflict.source, caller);
    }
    const made = await merges.make(id, caller);

    const task = tasks.get(id);
    const [first, ...others] = taskReposOf(task.workspace);
    const folderOf = (repo: string) =>
      repo === first?.repo.path ? undefined : others.find((each) => each.repo.path === repo)?.row.worktree;
    const files = (made?.conflicts ?? []).map((path) =>
      [folderOf(made?.merge.repo ?? ''), path].filter(Boolean).join('/'),
    );
    const resolving = made && files.length > 0 ? conflictPrompt(made.merge, files) : undefined;
    const prompt = roundPrompt({ concerns, logs, conflict: resolving, folderOf });

    const taken = conflict ? [conflict, ...concerns] : concerns;
    const { rounds = 0, round: unfinished } = task.review.publishing ?? {};
    const commented = concerns.flatMap((concern) => (concern.kind === 'comment' ? concern.url : []));
    const answers = [...new Set([...(unfinished?.answers ?? []), ...commented])];
    const before = (each: TaskRepo) => (each.repo.path === made?.merge.repo ? made.merge.onto : headOf(each));
    const heads = taskReposOf(task.workspace).map(before).join('+');
    const begun = { rounds: rounds + 1, round: { heads, ...unfinished, answers }, clash: undefined };
    const marking = withPullRequests(task, ({ url, handled }) => ({
      handled: [...handled, ...taken.flatMap((concern) => (concern.url === url ? concern.key : []))],
    }));
    const ended = made ? mergeEnded(task, made, begun) : withPublishing(task, begun);
    const rows = Object.fromEntries(
      task.workspace.repos.map(({ path }) => [path, { ...marking.rows?.[path], ...ended.rows?.[path] }]),
    );
    const text = `Round ${rounds + 1} of its pull request, for ${concernWords(taken) || 'a conflict'}`;
    const change = merged({ key, notes: [{ kind: 'decision', text }] }, ended, { rows }, this.#withBudget(task));
    await merges.goOn(task, change, prompt, true);
  }

  /** Keeps the agent's answer to a round, which a repair's would otherwise replace as the task's summary. */
  accountChange(task: Task): Change | undefined {
    const { round } = task.review.publishing ?? {};
    const { end, followUp } = task.progress?.turn ?? {};
    if (!round || end?.outcome !== 'completed' || end.message === round.account) return undefined;
    if (followUp === undefined || derivedId([followUp]) !== task.review.returnedWith) return undefined;
    return withPublishing(task, { round: { ...round, account: end.message } });
  }

  async end(id: string): Promise<void> {
    const { tasks, ledger, environments } = this.parts;
    await environments.read(id);
    const task = tasks.get(id);
    const { round, rounds = 0 } = task.review.publishing ?? {};
    if (!round) return;
    const hasChanged = round.heads !== headsOf(task);
    const open = pullRequestsOf(task).filter(isOpen);
    const replying = withPullRequests(task, ({ url, replies = [] }) => {
      const own = open.find(({ pr }) => pr.url === url && round.answers.includes(url));
      const mark = `${id}-${rounds}`;
      const pushed = hasChanged ? own?.row.published?.last?.commit : undefined;
      const body = environments.mask(id, replyBody(task, mark, round.account ?? task.summary, pushed));
      return !!own && { replies: [...replies, { mark, body }] };
    });
    const told = hasChanged ? {} : notice(`Round ${rounds} of its pull request changed nothing.`, open[0]?.pr.url);
    await ledger.commit(id, merged(withPublishing(task, { round: undefined }), replying, told));
  }

  readonly mayPost = ({ triedAtMs = -Infinity }: Reply): boolean => this.parts.clock.now() >= triedAtMs + POST_AGAIN_MS;

  /** A look takes a reply off the list when it finds it posted. */
  async post(id: string, { repo, pr }: OwnPullRequest, reply: Reply, caller: Caller): Promise<void> {
    const { clock, tasks, ledger, access, watcher } = this.parts;
    const edit = (now: Reply | undefined, also: Change = {}) => {
      const change = withPullRequests(tasks.get(id), ({ url, replies = [] }) => {
        return (
          url === pr.url && { replies: replies.flatMap((each) => (each.mark === reply.mark ? (now ?? []) : each)) }
        );
      });
      return ledger.commit(id, merged(change, also));
    };
    if (reply.triedAtMs !== undefined) {
      await watcher.lookAt(tasks.get(id), caller);
      await edit({ ...reply, triedAtMs: undefined });
      return;
    }
    await edit({ ...reply, triedAtMs: clock.now() });
    try {
      await access.forge(id, repo.path, caller, (site) => site.comment(pr.url, reply.body, caller.signal));
      await edit(undefined, { notes: [{ kind: 'decision', text: 'Answered the reviewers', detail: reply.body }] });
    } catch (error) {
      // Whatever the fault, the comment may have been posted all the same.
      if (troubleIn(error).trouble !== 'refused') throw error;
      await edit(undefined, notice(messageOf(error), pr.url));
    }
  }

  askedOf(task: Task): Situation['asked'] {
    const { question } = this.#question(task);
    if (!question) return 'no';
    return question.state === 'open' ? 'open' : chosen(question) === ONE_MORE ? 'granted' : 'declined';
  }

  async ask(id: string): Promise<void> {
    const { tasks, ledger, questions } = this.parts;
    const task = tasks.get(id);
    const { budgetUsd = 0 } = task.spec;
    const why = isBudgetSpent(task, tasks.find)
      ? `its budget of ${formatUsd(budgetUsd)} is spent. Another round may spend as much again`
      : `it has had ${count(task.review.publishing?.rounds ?? 0, 'round')}`;
    const text = `Its pull request has ${concernWords(openConcerns(this.parts, task))}, and ${why}. Send that to the agent?`;
    const addresses = pullRequestsOf(task).map(({ pr }) => pr.url);
    const detail = addresses.length > 0 ? ({ format: 'text', text: addresses.join('\n') } as const) : undefined;
    const asking = { key: this.#question(task).key, text, detail, parts: [choose(text, [ONE_MORE, LEAVE])] };
    // The task's deadline is for a run that would otherwise be held up, and could fail it.
    const patient = { ...task, spec: { ...task.spec, questions: undefined } };
    await ledger.commit(id, questions.opening(patient, { ...asking, kind: 'question' }));
  }

  /** The change that takes back the question, if it is open. */
  withdrawal(id: string): Change | undefined {
    const { questions } = this.parts;
    const open = questions.openFor(id).filter(({ key }) => key.startsWith(QUESTION_KEY));
    return open.length > 0 ? questions.withdrawal(open) : undefined;
  }

  /** The one for the present number of rounds. After a withdrawal it is asked under a new key. */
  #question(task: Task): { key: string; question?: Question } {
    const { questions } = this.parts;
    for (let serial = 0; ; serial++) {
      const key = `${QUESTION_KEY}${task.review.publishing?.rounds ?? 0}:${serial}`;
      const question = questions.find(questions.idOf(task, { key }));
      if (question?.state !== 'withdrawn') return { key, question };
    }
  }

  /** The user has allowed a round that a spent budget would stop at once. */
  #withBudget(task: Task): Change {
    const { spec } = task;
    const { find } = this.parts.tasks;
    if (!isBudgetSpent(task, find) || this.askedOf(task) !== 'granted') return {};
    const budgetUsd = spentUsd(task, find) + (spec.budgetUsd ?? 0);
    const text = `You raised its budget to ${formatUsd(budgetUsd)}`;
    return { task: { spec: { ...spec, budgetUsd } }, notes: [{ kind: 'decision', text }] };
  }

  async #logs(id: string, concerns: readonly Concern[], caller: Caller): Promise<Map<string, string>> {
    const logs = new Map<string, string>();
    const checks = concerns.filter((concern) => concern.kind === 'check').filter(({ check }) => check.log);
    for (const { key, repo, url, check } of checks.slice(0, MAX_LOGS)) {
      const log = await this.parts.access
        .forge(id, repo, caller, (site) => site.failureLog(url, check.log ?? '', caller.signal))
        .catch(() => caller.signal.throwIfAborted());
      if (log) logs.set(key, log);
    }
    return logs;
  }
}
