import { hasCode, messageOf } from '../../base/errors';
import { scoped } from '../../base/scope';
import { formatDuration, oneLine } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { isBudgetSpent } from '../../core/opinions/family';
import { readVerdict, reviewerState, VERDICT_REMINDER, type Verdict } from '../../core/opinions/reviewer';
import { timeoutAtMs } from '../../core/task/task';
import type { Questions } from '../questions/questions';
import type { LiveAgents } from '../sessions/live-agents';
import { LAST_USAGE_MS } from '../sessions/spare-agents';
import type { AgentStarter } from '../sessions/start-agent';
import type { TaskSessions } from '../sessions/task-sessions';
import { sleep } from '../state/alarm';
import { sessionId } from '../state/ids';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import type { Workspaces } from '../workspace/workspaces';

/** Far longer than reading one change takes. */
const REVIEW_LIMIT_MS = 30 * MINUTE_MS;
/** Nobody is asked about a reviewer's screen that no rule knows, so it is given up on. */
const UNKNOWN_LIMIT_MS = 2 * MINUTE_MS;
/** A review ends this long before its task's timeout, which would fail work that is finished. */
const BEFORE_TIMEOUT_MS = 5000;
const MAX_DEATHS = 3;
/** Drover ends a reviewer too, when no engine is there to give it its prompt. */
const MAX_SESSIONS = 10;

/** `why` follows the agent's name. */
export type ReviewEnd =
  { readonly verdict: Verdict; readonly message: string } | { readonly why: string; readonly message?: string };

interface Parts extends Pick<State, 'clock' | 'tasks' | 'notifier'> {
  readonly questions: Questions;
  readonly sessions: TaskSessions;
  readonly live: LiveAgents;
  readonly starter: AgentStarter;
  readonly workspaces: Workspaces;
}

/** Sees a reviewer's session through to its verdict. It goes by what is stored, so any engine can take it up. */
export class ReviewerSession {
  constructor(private readonly parts: Parts) {}

  /** Gives nothing if a follow-up has come, since the work is then about to change. */
  follow(run: Run, helper: string, prompt: () => Promise<string>): Promise<ReviewEnd | undefined> {
    const { clock, tasks, notifier, sessions, live } = this.parts;
    return scoped(run.signal, async ({ signal }) => {
      const typing = new Set<string>();
      let fault: unknown;
      for (;;) {
        const { reminded } = run.progress.reviewing ?? {};
        if (run.task.followUps.length > 0) return undefined;
        const rows = sessions.of(helper).filter(({ kind }) => kind === 'agent');
        const row = rows.at(-1);
        const agent = live.all().find(({ id }) => id === row?.id);
        const reading = agent?.reading ?? row?.lastReading;
        const inputId = reminded ? 'reminder' : 'review';
        const state = reading
          ? reviewerState(reading, inputId)
          : ({ kind: !row || row.exit ? 'lost' : 'busy' } as const);

        if (state.kind === 'answered') {
          const verdict = readVerdict(state.message);
          if (!verdict && !reminded && agent?.canResume) {
            await this.#setReminded(run, true);
            continue;
          }
          if (agent) await sleep(clock, (row?.activitySinceMs ?? 0) + LAST_USAGE_MS - clock.now(), signal);
          return { message: state.message, ...(verdict ? { verdict } : { why: 'gave no verdict that could be read' }) };
        }
        const sinceMs = row && !row.exit ? row.startedAtMs : clock.now();
        const deaths = rows.filter(({ exit }) => exit?.cause === 'lost' || exit?.cause === 'exited').length;
        const untilMs = Math.min(sinceMs + REVIEW_LIMIT_MS, (timeoutAtMs(run.task) ?? Infinity) - BEFORE_TIMEOUT_MS);
        const unknownAtMs = reading?.activity === 'unknown' ? (agent?.activeAtMs ?? 0) + UNKNOWN_LIMIT_MS : Infinity;
        const [dialog] = this.parts.questions.openFor(helper);
        const reasons = [
          state.kind === 'failed' && state.why,
          fault !== undefined && `did not take its prompt: ${messageOf(fault)}`,
          dialog &&
            `stopped at a dialog ("${oneLine(dialog.text)}"). Answer it once in a pre-flight (drover preflight), then review again`,
          isBudgetSpent(run.task, tasks.find) && 'was stopped, since the budget is spent',
          clock.now() >= untilMs && `ran out of time after ${formatDuration(clock.now() - sinceMs)}`,
          clock.now() >= unknownAtMs && 'shows something that Drover does not know',
          state.kind === 'lost' &&
            (deaths >= MAX_DEATHS || rows.length >= MAX_SESSIONS) &&
            `was cut off ${rows.length} times`,
        ];
        const why = reasons.find((each) => typeof each === 'string');
        if (why) return { why, message: agent?.session?.screenTail().text };

        if (state.kind === 'lost') {
          await this.#setReminded(run, undefined);
          await this.#start(run, helper, rows.length, await prompt(), signal);
          continue;
        }
        const session = state.kind === 'needsInput' && row?.launchedWith !== inputId ? agent?.session : undefined;
        if (session && !typing.has(`${row?.id ?? ''} ${inputId}`)) {
          typing.add(`${row?.id ?? ''} ${inputId}`);
          // Not awaited, so that a dialog or a follow-up is noticed meanwhile.
          (reminded ? Promise.resolve(VERDICT_REMINDER) : prompt())
            .then((text) => session.send({ id: inputId, kind: 'prompt', text }, signal))
            .catch((error: unknown) => {
              if (!hasCode(error, 'session_exited')) fault = error;
              notifier.changed(helper);
            });
        }
        const atMs = Math.min(untilMs, unknownAtMs);
        const news = scoped(signal, (wait) =>
          Promise.race([helper, run.id].map((id) => notifier.next(id, wait.signal, atMs))),
        );
        await (state.kind === 'needsInput' && agent?.session?.acceptsInput ? news : run.park(news));
      }
    });
  }

  async #setReminded(run: Run, reminded: true | undefined): Promise<void> {
    const { reviewing } = run.progress;
    if (reviewing && reviewing.reminded !== reminded) await run.commit({ reviewing: { ...reviewing, reminded } });
  }

  async #start(run: Run, helper: string, serial: number, text: string, signal: AbortSignal): Promise<void> {
    const { tasks, starter, workspaces } = this.parts;
    if (!run.progress.checkOnly) await run.untilDispatching();
    await workspaces.prepare(helper, signal);
    const { name: agent, model } = tasks.get(helper).agent;
    const [id, folders] = [sessionId(helper, `reviewer:${serial}`), await workspaces.attach(helper)];
    await starter.start(helper, { id, agent, model, owner: 'task', folders, prompt: { id: 'review', text } }, signal);
  }
}
