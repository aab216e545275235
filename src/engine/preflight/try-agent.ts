import { messageOf } from '../../base/errors';
import { oneLine, tail } from '../../base/text';
import { formatMoment, MINUTE_MS } from '../../base/time';
import { questionView } from '../../core/question/answers';
import type { PreflightFinding } from '../../core/report/preflight';
import { describeExit } from '../../core/session/exit';
import type { Activity } from '../../core/session/reading';
import type { Agents } from '../ports/agents';
import type { Grants } from '../questions/grants';
import type { Questions } from '../questions/questions';
import type { LiveAgents } from '../sessions/live-agents';
import type { AgentStarter } from '../sessions/start-agent';
import type { Places } from '../sessions/places';
import type { TaskSessions } from '../sessions/task-sessions';
import { randomId, sessionId } from '../state/ids';
import type { State } from '../state/state';
import { stored } from '../state/values';
import type { Workspaces } from '../workspace/workspaces';
import type { Reporter } from './findings';
import type { AgentToTry } from './plan';

/** A first start can install things, on a machine that has just run a setup. */
const START_LIMIT_MS = 2 * MINUTE_MS;
/** Some CLIs draw their prompt, and only then a dialog. */
const STEADY_MS = 1500;
const UNKNOWN_PATIENCE_MS = 20_000;
const ANSWER_LIMIT_MS = 10 * MINUTE_MS;
const ACCOUNT_LIMIT_MS = 90_000;
const MAX_OUTPUT = 1500;

export interface AgentTrialParts extends Pick<
  State,
  'clock' | 'tasks' | 'values' | 'ledger' | 'notifier' | 'environments' | 'settings'
> {
  readonly agents: Agents;
  readonly grants: Grants;
  readonly questions: Questions;
  readonly places: Places;
  readonly sessions: TaskSessions;
  readonly live: LiveAgents;
  readonly starter: AgentStarter;
  readonly workspaces: Workspaces;
}

type Verdict = Omit<PreflightFinding, 'subject'>;

const problem = (text: string, output?: string): Verdict => ({
  level: 'error',
  text,
  output: output && tail(output.trim(), MAX_OUTPUT),
});

/** Starts an agent in a scratch task's workspace, up to its prompt, and then tries its login. It is given no work. */
export class AgentTrial {
  readonly #session: string;

  constructor(
    private readonly parts: AgentTrialParts,
    private readonly id: string,
    private readonly agent: AgentToTry,
    private readonly findings: Reporter,
    private readonly signal: AbortSignal,
  ) {
    this.#session = sessionId(id, randomId());
  }

  /** With `attended`, someone is there to answer its dialogs. */
  async run(attended: boolean): Promise<void> {
    const { agents, settings } = this.parts;
    const { title, name } = agents.get(this.agent.name, settings());
    const subject = [title.toLowerCase().startsWith(name) ? title : name, this.agent.model].filter(Boolean).join(', ');
    try {
      this.findings.doing(`Starting ${subject}`);
      const fault = await this.#start(attended);
      this.findings.doing(`Trying the login of ${subject}`);
      const account = await this.#account();
      // A CLI with no login may well stop at a dialog about that, and the user should hear both.
      if (fault) this.findings.found({ subject, ...fault });
      if (!fault || account.level !== 'ok') this.findings.found({ subject, ...account });
    } catch (error) {
      this.signal.throwIfAborted();
      this.findings.found({ subject, ...problem(messageOf(error)) });
    }
  }

  /** Returns why it did not get to its prompt. */
  async #start(attended: boolean): Promise<Verdict | undefined> {
    const { tasks, values, ledger, grants, questions, live, starter, workspaces } = this.parts;
    const { id, signal } = this;
    const { name, model, spec } = this.agent;
    const { permissions, args, allowTools, denyTools } = spec;
    await ledger.commit(id, { task: { spec: { ...tasks.get(id).spec, permissions, args, allowTools, denyTools } } });
    const folders = await workspaces.attach(id);
    await starter.start(id, { id: this.#session, agent: name, model, owner: 'task', folders }, signal);
    try {
      const fault = await this.#untilPrompt(attended);
      if (fault) return fault;
    } finally {
      this.findings.asks(undefined);
      if (!signal.aborted) await live.end({ id: this.#session, task: id });
      await ledger.commit(id, questions.withdrawal(questions.openFor(id)));
    }
    const task = tasks.get(id);
    const answered = questions
      .of(id)
      .filter(({ session, answer }) => session === this.#session && answer?.by === 'user');
    await grants.rememberDialogs(task, name, answered);
    const started = stored.startedAgents(task.workspace.repos[0]?.path ?? '');
    if (!task.spec.sandbox && !task.placement)
      await ledger.setValues(started.set([...new Set([...(values.get(started) ?? []), name])]));
    return undefined;
  }

  async #untilPrompt(attended: boolean): Promise<Verdict | undefined> {
    const { clock, notifier, questions, sessions, live } = this.parts;
    const { id, signal } = this;
    for (;;) {
      const row = sessions.find(this.#session);
      const agent = live.all().find((each) => each.id === this.#session);
      if (!row || !agent || row.exit) {
        const { text } = await sessions.output({ id: this.#session, task: id }, MAX_OUTPUT);
        return problem(
          `It ${row?.exit ? describeExit(row.exit) : 'ended'} before it showed its prompt. Start it yourself to see why.`,
          text,
        );
      }
      const [question] = questions.openFor(id);
      const { activity, activitySinceMs } = row;
      const patienceMs = question ? (attended ? ANSWER_LIMIT_MS : 0) : (PATIENCE_MS[activity] ?? START_LIMIT_MS);
      const dueAtMs = Math.max(activitySinceMs, question?.askedAtMs ?? 0) + patienceMs;
      const canAnswer = question?.parts.some(({ options }) => options.length > 0);
      if (question && (!canAnswer || clock.now() >= dueAtMs)) {
        const cure = canAnswer
          ? 'Run `drover preflight` in a terminal, or Pre-flight in the editor, and answer it once.'
          : `Start ${this.agent.name} yourself in this repository, and answer it there.`;
        return problem(
          `It stops at a dialog before its prompt: "${oneLine(question.text, 200)}" ${cure}`,
          question.detail?.text,
        );
      }
      if (clock.now() >= dueAtMs) {
        // A profile with no pattern for its prompt never shows as idle, and a limit or an error is the login's to name.
        if (PATIENCE_MS[activity] === STEADY_MS || (activity === 'unknown' && !agent.canResume)) return undefined;
        return problem(
          'It does not get to its prompt. Start it yourself to see why.',
          agent.session?.screenTail().text,
        );
      }
      this.findings.asks(question && questionView(question, this.agent.name));
      await notifier.next(id, signal, dueAtMs);
    }
  }

  async #account(): Promise<Verdict> {
    const { tasks, environments, settings, agents, places } = this.parts;
    const { name, model } = this.agent;
    const outcome = await places.use(this.id, this.signal, async (place) => {
      const env = place.environment(await environments.of(tasks.get(this.id)));
      return agents.get(name, settings(), place).tryAccount({ env, model, timeoutMs: ACCOUNT_LIMIT_MS }, this.signal);
    });
    if (outcome === 'works') return { level: 'ok', text: 'It starts, and its model answers.' };
    if (outcome === 'untried')
      return { level: 'ok', text: 'It starts. Its login was not tried, since it has no one-shot mode.' };
    const said = environments.mask(this.id, outcome.text);
    switch (outcome.kind) {
      case 'login':
        return problem(`Its login has expired, or is refused. Start ${name} in a terminal and log in again.`, said);
      case 'credit':
        return problem('Its account has no credit. Add some, or name another agent.', said);
      case 'api':
        return problem('Its model did not answer. Look at the network, and at the name of the model.', said);
      case 'limit': {
        const until = outcome.resetsAtMs === undefined ? '' : ` until ${formatMoment(outcome.resetsAtMs)}`;
        return {
          level: 'warning',
          text: `It is at a usage limit${until}. Its tasks will wait, or go to their "fallback".`,
          output: said,
        };
      }
    }
  }
}

const PATIENCE_MS: Partial<Record<Activity, number>> = {
  idle: STEADY_MS,
  limit: STEADY_MS,
  error: STEADY_MS,
  unknown: UNKNOWN_PATIENCE_MS,
};
