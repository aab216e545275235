import { head, oneLine } from '../../base/text';
import { commentViews, forgeView } from '../../core/forge/views';
import { opinionView } from '../../core/opinions/reviewer';
import { deadlineGaps, deadlineMiss } from '../../core/question/deadline-gaps';
import { commandAskedAbout, type Question } from '../../core/question/question';
import { isProposed } from '../../core/report/report';
import { checkStanding, wasReviewed } from '../../core/review/review';
import { isTaskCommand, sessionView, type Session } from '../../core/session/session';
import { awaitsForecast } from '../../core/review/lineage';
import { queuePlaceOf } from '../../core/scheduling/start-order';
import { outOfReachText } from '../../core/task/placement';
import { isLanding } from '../../core/task/lifecycle';
import { caveatsOf, conversationOf, describedAs, failsOnBase, isInteractive, type Task } from '../../core/task/task';
import type { QueueView, TaskDetail, TaskView } from '../../core/task/view';
import { bulkyOf, mainWorktreeOf, markersOf, runsElsewhereOf, weakenedOf } from '../../core/workspace/workspace';
import { feedbackOf } from '../pull-requests/changes';
import type { Holds } from '../questions/holds';
import type { Questions } from '../questions/questions';
import type { Dispatcher } from '../queue/dispatcher';
import type { TaskSessions } from '../sessions/task-sessions';
import { spentToday } from '../state/spending';
import type { State } from '../state/state';
import { stored } from '../state/values';

const SUMMARY_START_CHARS = 500;

const WAITING_FOR = {
  question: 'Waiting for your answer.',
  interrupted: 'Interrupted. Send a follow-up, or finish it as it is.',
  paused: 'Respawn is paused. A follow-up waits until you resume or stop it.',
  idle: 'The agent is waiting for you in its terminal.',
};

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger' | 'settings'> {
  readonly storeNotices: readonly string[];
  readonly questions: Questions;
  readonly holds: Holds;
  readonly sessions: TaskSessions;
  readonly dispatcher: Dispatcher;
}

/** What clients see of tasks and the queue. */
export class Views {
  constructor(private readonly parts: Parts) {}

  task(task: Task): TaskView {
    return this.#viewer()(task);
  }

  tasks(tasks: readonly Task[]): TaskView[] {
    return tasks.map(this.#viewer());
  }

  detail(task: Task): TaskDetail {
    const { id, summary, spec, workspace, assumptions, progress } = task;
    const { values, settings } = this.parts;
    const comments = commentViews(task, feedbackOf(values, task), settings().trustedReviewers);
    return {
      ...this.task(task),
      ...{ summary, spec, workspace, assumptions },
      description: describedAs(task),
      pullRequestComments: comments.length > 0 ? comments : undefined,
      results: progress?.results ?? [],
      history: this.parts.tasks.attemptsOf(id),
      sessions: this.parts.sessions.of(id).map(sessionView),
    };
  }

  queue(): QueueView {
    const { clock, values, ledger, storeNotices, dispatcher, holds } = this.parts;
    const inForce = holds.all().filter(({ untilMs = Infinity }) => untilMs > clock.now());
    return {
      paused: dispatcher.paused,
      dispatching: dispatcher.dispatching,
      dispatchers: dispatcher.clients.map(({ view }) => view),
      spentTodayUsd: spentToday(values, clock.now()),
      holds: inForce.map(({ agent, text, untilMs }) => ({ agent, text, untilMs })),
      notices: [...storeNotices, ...(ledger.saveFault ? [ledger.saveFault] : [])],
    };
  }

  /** Reads the live sessions and open questions once, for any number of tasks. */
  #viewer(): (task: Task) => TaskView {
    const { tasks, values, settings } = this.parts;
    const sessions = this.parts.sessions.live();
    const questions = this.parts.questions.open();
    return (task) => {
      const { id, spec, status, review, workspace, progress, respawn, placement, candidate } = task;
      const { branch = null, worktree = null } = mainWorktreeOf(workspace);
      const session = mainSession(task, sessions);
      const description = describedAs(task);
      const asked = questions.filter((question) => question.task === id);
      const { reason = null, ...why } = this.#why(task, asked, session);
      const command = asked.map(commandAskedAbout).find(Boolean);
      const [markers, bulky, weakened] = [markersOf(workspace), bulkyOf(workspace), weakenedOf(workspace)];
      const forge = forgeView(task, feedbackOf(values, task), settings().trustedReviewers, tasks.find);
      // It goes to the remote's base, and may build on more of that than the local one has yet.
      const conflicts = (review.conflicts ?? []).filter(
        (conflict) => conflict.task !== undefined || !isProposed(forge),
      );
      const scripts = sessions.filter((each) => each.task === id && each.kind === 'script');
      const runsElsewhere = review.landed ? [] : runsElsewhereOf(workspace);
      return {
        ...{ id, title: spec.title, state: status.state, reason, attempts: task.attempts, branch, worktree, ...why },
        phase: status.state === 'running' ? status.phase : undefined,
        landing: isLanding(status) ? landingStep(task) : undefined,
        createdAtMs: Math.floor(task.createdAtMs),
        stateSinceMs: task.stateSinceMs,
        queuePlace: ['draft', 'queued'].includes(status.state) ? queuePlaceOf(task) : undefined,
        repos: workspace.repos.map(({ path }) => path),
        base: workspace.repos[0]?.baseBranch,
        after: task.after,
        candidate: candidate && {
          of: candidate.of,
          choice: candidate.choice === 'dropping' ? 'dropped' : (candidate.choice ?? 'open'),
        },
        parent: task.parent?.id,
        subtasks: task.subtasks?.filter((each) => tasks.find(each)),
        priority: spec.priority,
        agent: task.agent.name,
        model: task.agent.model,
        interactive: isInteractive(task),
        commandsOnly: (!isInteractive(task) && spec.steps.every(({ kind }) => kind !== 'prompt')) || undefined,
        inPlace: spec.isolation === 'none',
        sandboxed: spec.sandbox && true,
        executor: placement?.executor ?? spec.executor?.join(' or '),
        outOfReach: placement?.outOfReach && { ...placement.outOfReach, cancelling: placement.cancelling },
        blockedHosts: task.blockedHosts,
        runsElsewhere: runsElsewhere.length > 0 ? runsElsewhere : undefined,
        steps: spec.steps.length,
        step: progress?.step && progress.results.length,
        session: session && sessionView(session),
        scripts: scripts.length > 0 ? scripts.map(({ name, label }) => name ?? label) : undefined,
        respawn: respawn && { phase: respawn.phase, cycle: respawn.cycle },
        questions: asked.length,
        deadline: asked.flatMap(({ deadline }) => deadline ?? []).sort((one, other) => one.atMs - other.atMs)[0],
        mayWait: this.#mayWait(task),
        permission: command && oneLine(command, SUMMARY_START_CHARS),
        summary: task.summary && head(task.summary, SUMMARY_START_CHARS),
        description: description && head(description, SUMMARY_START_CHARS),
        warning: task.warning,
        caveats: caveatsOf(task),
        bulky: bulky.length > 0 ? bulky : undefined,
        markers: markers.length > 0 ? markers : undefined,
        assumed: task.assumptions.length || undefined,
        usage: task.usage,
        diff: review.diff,
        reviewed: wasReviewed(review) || undefined,
        check: checkStanding(review),
        weakened: weakened.length > 0 ? weakened : undefined,
        opinion: opinionView(task),
        flaky: review.flaky,
        failsOnBase: failsOnBase(task) || undefined,
        landedUnchecked: review.landed && review.landedUnchecked,
        conflicts,
        conflictsPending: awaitsForecast(task) || undefined,
        issue: spec.issue?.url,
        ...forge,
        stale: !!review.stale,
        landed: !!review.landed,
        shelf: task.shelf,
      };
    };
  }

  #mayWait(task: Task): string[] | undefined {
    const { spec, attempts, status, progress, workspace } = task;
    const isAhead = status.state === 'running' ? !progress?.prepared : ['draft', 'queued'].includes(status.state);
    if (!spec.questions || attempts > 1 || progress?.results.length || !isAhead) return undefined;
    const started = this.parts.values.get(stored.startedAgents(workspace.repos[0]?.path ?? '')) ?? [];
    const gaps = deadlineGaps(spec, started.includes(task.agent.name));
    return gaps.length > 0 ? gaps : undefined;
  }

  /** Its reviewer has yet to be started. One that the user asked for by itself waits for nothing. */
  #lacksReviewer({ progress }: Task): boolean {
    const { reviewing, checkOnly } = progress ?? {};
    return !!reviewing && !checkOnly && this.parts.sessions.of(reviewing.helper).every(({ exit }) => exit);
  }

  #why(
    task: Task,
    asked: readonly Question[],
    session: Session | undefined,
  ): Partial<Pick<TaskView, 'reason' | 'detail' | 'blocked' | 'startsAtMs' | 'noDeadline'>> {
    const { id, status, spec, placement } = task;
    const { dispatcher } = this.parts;
    switch (status.state) {
      case 'queued': {
        const detail = dispatcher.dispatching
          ? 'Starting.'
          : 'Nothing is starting tasks. Open a trusted folder in the editor, or run `drover serve`.';
        return dispatcher.waitOf(id) ?? { reason: 'slot', detail };
      }
      case 'running':
        if (placement?.outOfReach) return { detail: outOfReachText(placement.executor, placement.outOfReach) };
        return dispatcher.dispatching ||
          session ||
          !(['preparing', 'step'].includes(status.phase) || this.#lacksReviewer(task))
          ? {}
          : { detail: 'Nothing is moving it on. Open a trusted folder in the editor, or run `drover serve`.' };
      case 'waiting': {
        const noDeadline = asked.length > 0 && asked.every(({ deadline }) => !deadline) && deadlineMiss(spec);
        return {
          reason: status.reason,
          ...(noDeadline ? { detail: noDeadline, noDeadline: true } : { detail: WAITING_FOR[status.reason] }),
        };
      }
      case 'failed':
        return { reason: status.reason, detail: status.detail };
      default:
        return {};
    }
  }
}

const landingStep = ({ placement, review }: Task): string =>
  placement?.outOfReach
    ? `Waiting for ${placement.executor}, which is out of reach`
    : (review.landing?.step ?? 'Waiting in the merge queue');

/** The command that the task is running, or else its agent. */
function mainSession(task: Task, live: readonly Session[]): Session | undefined {
  const own = live.filter((session) => session.task === task.id);
  if (task.progress?.reviewing) return undefined;
  const command = own.findLast(isTaskCommand);
  return command ?? own.find(({ id }) => id === conversationOf(task)?.session);
}
