import { hasCode, messageOf } from '../../base/errors';
import { Scope } from '../../base/scope';
import { HOUR_MS, MINUTE_MS } from '../../base/time';
import type { AgentEntry } from '../../core/conversation/entries';
import type { ToolCall, ToolResult } from '../../core/opinions/tools';
import { lapsedInto, replyTo } from '../../core/question/answers';
import type { Question } from '../../core/question/question';
import type { Reading } from '../../core/session/reading';
import type { Session } from '../../core/session/session';
import { conversationOf, type Task } from '../../core/task/task';
import { grown } from '../../core/task/usage';
import type { Agents, AgentSession, Update } from '../ports/agents';
import type { Place } from '../ports/executor';
import type { Limits } from '../ports/sessions';
import type { Holds } from '../questions/holds';
import type { Questions } from '../questions/questions';
import type { State } from '../state/state';
import { followMasked } from './masking';
import { recording, toKeep, type Observation } from './recording';
import { keeperDeadlineAtMs, type TaskSessions } from './task-sessions';

/** An agent at work repaints several times a second, so an hour's silence with no engine means that it has stopped. */
const UNATTENDED_SILENCE_MS = HOUR_MS;

interface Parts extends Pick<
  State,
  'clock' | 'tasks' | 'values' | 'ledger' | 'notifier' | 'background' | 'environments' | 'settings'
> {
  readonly agents: Agents;
  readonly sessions: TaskSessions;
  readonly questions: Questions;
  readonly holds: Holds;
  readonly saveEdits: (task: string) => Promise<unknown>;
  readonly callTool: (task: string, call: ToolCall) => Promise<ToolResult>;
}

export interface LiveAgent {
  readonly id: string;
  readonly task: string;
  readonly owner: Session['owner'];
  readonly canResume: boolean;
  readonly scope: Scope;
  /** Absent until the session's journal has been read to its end. */
  session?: AgentSession;
  /** The latest reading whose effects are in the ledger. */
  reading?: Reading;
  /** When it last did something, or was typed in. */
  activeAtMs: number;
  /** What it was asking when told to end. A CLI drops its dialogs as it shuts down, but they were not answered. */
  lastAsks?: Reading['asks'];
  /** The limits that its keeper was last given, as JSON. */
  limits?: string;
  /** The ids of the questions whose answers are being given to it. */
  readonly answering: Set<string>;
}

/** Follows every agent session, whether or not its task is running: records what it does, and hands it its answers. */
export class LiveAgents {
  readonly #live = new Map<string, LiveAgent>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** Gives the agents of a task, or of every task, the answers and the limits that are stored for them. */
  update(task: Task | undefined): void {
    for (const agent of this.#live.values()) if (!task || agent.task === task.id) this.#update(agent);
  }

  all(): LiveAgent[] {
    return [...this.#live.values()];
  }

  /** The agent in charge of the task, if its session lives. */
  of(task: Task): LiveAgent | undefined {
    return this.#live.get(conversationOf(task)?.session ?? '');
  }

  /** The latest reading of the agent in charge of the task, live or ended. */
  readingOf(task: Task): Reading | undefined {
    const id = conversationOf(task)?.session;
    return id === undefined ? undefined : (this.#live.get(id)?.reading ?? this.parts.sessions.find(id)?.lastReading);
  }

  async follow(row: Session, place: Place): Promise<void> {
    const { agents, tasks, ledger, settings, environments } = this.parts;
    const { id, task, owner, bookmark, launchedWith } = row;
    const cli = agents.get(row.label, settings(), place);
    const scope = new Scope(this.signal);
    const agent: LiveAgent = {
      id,
      task,
      owner,
      scope,
      canResume: cli.can.resume,
      activeAtMs: row.activitySinceMs,
      answering: new Set(),
    };
    this.#live.set(id, agent);
    scope.signal.addEventListener('abort', () => this.#live.delete(id));
    try {
      const onUpdate = (update: Update) => this.#record(agent, update);
      const [secrets, mask] = await Promise.all([environments.secrets(task), environments.conversationMask(task)]);
      const onEntries = (entries: readonly AgentEntry[]) => {
        const found = this.signal.aborted ? undefined : tasks.find(task);
        if (found && entries.length > 0) ledger.keep(task, toKeep(found, id, entries, mask));
      };
      const onToolCall = (call: ToolCall) => this.parts.background.beforeClosing(this.parts.callTool(task, call));
      const request = { session: id, bookmark, launchedWith, onUpdate, onEntries, onToolCall, signal: scope.signal };
      agent.session = await followMasked(cli, request, secrets);
      if (!agent.reading) this.#record(agent, { reading: agent.session.reading });
      this.parts.notifier.changed(task);
    } catch (error) {
      if (agent.reading?.exit) return;
      scope.end();
      throw error;
    }
  }

  /** Says in the session's row what Drover itself is doing with it. */
  showDoing({ id, task }: LiveAgent, doing: string | undefined): void {
    const { ledger, background, sessions } = this.parts;
    const row = sessions.find(id);
    if (row && !row.exit) background.run(ledger.commit(task, { sessions: [{ ...row, doing }] }));
  }

  /** Ends a session, and resolves once that is on record. */
  async end({ id, task }: Pick<Session, 'id' | 'task'>): Promise<void> {
    const { notifier, sessions } = this.parts;
    const ending = this.#live.get(id);
    if (ending) ending.lastAsks ??= ending.reading?.asks;
    await sessions.end({ id, task });
    while (this.#live.has(id)) await notifier.next(task, this.signal);
  }

  /** Ends the agent in charge of the task, if its session lives. */
  async endAgentOf(task: Task): Promise<void> {
    const agent = this.of(task);
    if (agent) await this.end(agent);
  }

  #record(agent: LiveAgent, update: Observation): void {
    const { clock, tasks, ledger, background, sessions, holds } = this.parts;
    const row = sessions.find(agent.id);
    if (!row || agent.scope.signal.aborted) return;
    const { bookmark, notes = [] } = update;
    const reading = { ...update.reading, asks: agent.lastAsks ?? update.reading.asks };
    const answered =
      notes.some(({ kind }) => kind === 'tool') ||
      reading.usage.outputTokens > (row.usage?.outputTokens ?? 0) ||
      (reading.activity === 'idle' && row.activity === 'working' && !!reading.message);

    agent.reading = reading;
    const moved = answered || reading.activity !== row.activity;
    agent.activeAtMs = Math.max(moved ? clock.now() : agent.activeAtMs, reading.userInputAtMs ?? 0);
    const { usage: before } = tasks.get(row.task);
    const saved = ledger.commit(row.task, recording(this.parts, row, { ...update, reading }));
    background.run(saved.then(() => bookmark && agent.session?.acknowledge(bookmark.cursor)));
    const task = tasks.get(row.task);
    const reviewed = task.reviews !== undefined && task.usage !== before ? tasks.find(task.reviews) : undefined;
    if (reviewed) {
      const usage = { ...grown(reviewed.usage, before, task.usage), model: reviewed.usage.model };
      background.run(ledger.commit(reviewed.id, { task: { usage } }));
    }
    if (answered && !reading.trouble && this.of(task) === agent) background.run(holds.noteSuccess(task));
    if (reading.exit) agent.scope.end();
  }

  #update(agent: LiveAgent): void {
    const { tasks, background, questions } = this.parts;
    const { session, reading } = agent;
    if (!session || !reading || agent.lastAsks) return;
    const task = tasks.get(agent.task);
    for (const { key } of reading.asks) {
      const question = questions.find(questions.idOf(task, { session: agent.id, key }));
      if (question?.state !== 'answered' || agent.answering.has(question.id)) continue;
      background.run(background.beforeClosing(this.#deliver(agent, session, question)));
    }
    const limits = this.#limitsFor(agent, task);
    if (JSON.stringify(limits) === agent.limits) return;
    agent.limits = JSON.stringify(limits);
    background.run(session.limit(limits));
  }

  async #deliver(agent: LiveAgent, session: AgentSession, question: Question): Promise<void> {
    const { ledger, questions, saveEdits } = this.parts;
    agent.answering.add(question.id);
    // The answer sets the agent writing again, and the user has had the time to edit. It must get there even so.
    if (question.answer?.by !== 'rule' && lapsedInto(question) !== 'accept') {
      const warn = (error: unknown) => ledger.note(agent.task, { kind: 'warning', text: messageOf(error) });
      await saveEdits(agent.task).catch(warn);
    }
    try {
      await session.answer(question.key, await ledger.afterSaving(replyTo(question)), agent.scope.signal);
    } catch (error) {
      // The answer to an agent that has died stands, and goes to the one that is resumed.
      if (agent.scope.signal.aborted || hasCode(error, 'session_exited')) return;
      await questions.reopen(question, `The agent did not take the answer: ${messageOf(error)}`);
      agent.answering.delete(question.id);
    }
  }

  /** What the keeper is to do if the engine goes away. */
  #limitsFor({ owner, canResume }: LiveAgent, task: Task): Limits {
    if (owner === 'user' || task.progress?.turn?.held) return {};
    const { state } = task.status;
    if (state !== 'running' && state !== 'waiting')
      return { silenceMs: this.parts.settings().idleAgentMinutes * MINUTE_MS };
    return { deadlineAtMs: keeperDeadlineAtMs(task), silenceMs: canResume ? UNATTENDED_SILENCE_MS : undefined };
  }
}
