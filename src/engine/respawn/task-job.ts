import { hasCode, messageOf } from '../../base/errors';
import { answerText, choose, chosen } from '../../core/question/answers';
import { isAtWork, isReadyForInput, type RespawnChange } from '../../core/respawn/machine';
import { withoutPhrase } from '../../core/respawn/prompts';
import type { Assessment, RespawnState } from '../../core/respawn/state';
import { commitMessage } from '../../core/review/review';
import type { TurnEnd } from '../../core/task/progress';
import { conversationOf, isInteractive } from '../../core/task/task';
import { quitByUser } from '../../core/turn/decisions';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Questions } from '../questions/questions';
import type { LiveAgents } from '../sessions/live-agents';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import { HANDOVER_NOTE } from '../turn/conversations';
import type { Turns } from '../turn/turns';
import type { Checks } from '../workspace/checks';
import type { Workspaces } from '../workspace/workspaces';
import { apply, type Job, type RespawnTurn } from './controller';
import type { JobMemory } from './memory';
import { changeFor, typingUntilMs, type Moments } from './moment';
import type { OwnFiles } from './own-files';

/** A CLI stops within a second of Esc. One that has not by now is itself hung, and its process is ended. */
const INTERRUPT_PATIENCE_MS = 20_000;

const KEEP_GOING = 'Keep going';
const REVIEW = 'Review it as it is';
const FAIL = 'Fail the task';

export interface JobParts extends Pick<State, 'clock' | 'ledger' | 'notifier' | 'taskFiles'> {
  readonly questions: Questions;
  readonly live: LiveAgents;
  readonly workspaces: Workspaces;
  readonly checks: Checks;
  readonly turns: Turns;
  readonly moments: Moments;
  readonly memory: JobMemory;
  readonly ownFiles: OwnFiles;
}

/** A running task, as the controller sees it. */
export class TaskJob implements Job {
  #writtenHandOver: string | undefined;

  constructor(
    private readonly parts: JobParts,
    private readonly run: Run,
    private readonly goal: string | undefined,
  ) {}

  state(): RespawnState {
    const { respawn } = this.run.task;
    if (!respawn) throw new Error('Respawn has not begun.');
    return respawn;
  }

  moment() {
    return this.parts.moments.of(this.run.task);
  }

  followUps() {
    return this.run.task.followUps;
  }

  store(change: RespawnChange) {
    return this.run.commit({}, changeFor(this.run.task, change));
  }

  nextChange(signal: AbortSignal, runningMs?: number) {
    const { spentMs, sinceMs } = this.run.progress.clock;
    const atMs = runningMs === undefined || sinceMs === undefined ? undefined : sinceMs + runningMs - spentMs;
    return this.parts.notifier.next(this.run.id, signal, atMs);
  }

  memory(inFull: boolean) {
    return this.parts.memory.recall(this.run.task, this.goal, inFull);
  }

  delivery(key: string) {
    const { turn } = this.run.progress;
    if (turn?.key !== key) return 'unsent';
    return this.parts.live.readingOf(this.run.task)?.taken === turn.inputId ? 'taken' : 'sent';
  }

  async turn({ key, instruction, input, handOver }: RespawnTurn, signal: AbortSignal): Promise<TurnEnd> {
    const { run } = this;
    const { taskFiles, ownFiles, turns, live } = this.parts;
    if (handOver !== this.#writtenHandOver) await taskFiles.writeShared(run.id, HANDOVER_NOTE, handOver);
    this.#writtenHandOver = handOver;
    await (instruction === 'init' ? ownFiles.saveInitFiles(run) : ownFiles.restoreInitFiles(run));
    await run.enter('step');

    const { phase, pause } = this.state();
    const housekeeping = !['watching', 'kickstarting'].includes(pause?.phase ?? phase) && instruction !== 'goal';
    signal.throwIfAborted();
    const end = await turns.take(run, { key, input, housekeeping, respawning: true }, signal);

    const wroteNote = instruction === 'update' && this.state().options.kickstart !== false;
    if (wroteNote && end.outcome === 'completed' && end.changed) await ownFiles.leaveOutNotes(run);
    // The user has said that this turn is over, but nothing can be typed into its session, so the next gets a new one.
    const { activity } = this.moment();
    if (!isInteractive(run.task) && (activity === 'unknown' || activity === 'background'))
      await live.endAgentOf(run.task);
    await this.stopIfUserFinished();
    return end;
  }

  /** Finishing a task by hand, or leaving its agent, switches respawn off. */
  async stopIfUserFinished(): Promise<void> {
    const { task, progress } = this.run;
    if (progress.finishing || (isInteractive(task) && quitByUser(this.parts.live.readingOf(task))))
      await apply(this, { type: 'stop' });
  }

  measure() {
    // Git can trip over files that the agent is changing just then, which is no reason to end its turn.
    return this.parts.workspaces.checkpoint(this.run.id, 'During a turn').catch(() => undefined);
  }

  async assess(signal: AbortSignal): Promise<Assessment> {
    const { run } = this;
    let waited = false;
    for (let now; (now = this.moment()).userTyping || now.activity === 'unknown'; waited = true)
      await run.nextChange(now.userTyping ? typingUntilMs(this.parts.live.readingOf(run.task)) : undefined, signal);
    await this.parts.ownFiles.restoreInitFiles(run);

    const ready = isReadyForInput(this.moment());
    if (ready && !run.progress.checking) await this.#commitCycle(waited || !run.progress.turn?.end);
    const check = ready || run.progress.checking ? await this.parts.checks.inRun(run) : undefined;
    const { tree = '', diff } = run.task.review;
    // A result for other trees, or for an agent that is still at work, must not end the run.
    const sound = ready && (!check || check.tree === tree);
    return sound
      ? { tree, diff, check: check && { passed: check.outcome === 'passed', output: check.output } }
      : { tree, diff, outdated: true };
  }

  async #commitCycle(measureFirst: boolean): Promise<void> {
    const { id, signal } = this.run;
    const { workspaces, ledger } = this.parts;
    if (measureFirst) await workspaces.checkpoint(id, 'End of cycle');
    const { spec, workspace } = this.run.task;
    if (spec.isolation === 'none' || taskReposOf(workspace).every(({ row }) => row.saved?.files === row.saved?.head))
      return;
    const { cycle, work, options } = this.state();
    const body = withoutPhrase(work.message, options.phrase);
    const subject = cycle === 0 ? spec.title : `${spec.title} (part ${cycle + 1})`;
    await workspaces.commit(id, commitMessage(subject, body), signal).catch((error: unknown) => {
      // A hook may well refuse work that is half done. It is checkpointed, and the next cycle tries again.
      if (!hasCode(error, 'commit_refused')) throw error;
      ledger.note(id, { kind: 'warning', text: messageOf(error), detail: messageOf(error) });
    });
  }

  async interrupt(signal: AbortSignal): Promise<void> {
    const { run } = this;
    const untilMs = this.parts.clock.now() + INTERRUPT_PATIENCE_MS;
    if (this.moment().activity === 'working') await this.parts.live.of(run.task)?.session?.interrupt();
    while (this.moment().activity === 'working' && this.parts.clock.now() < untilMs)
      await run.nextChange(untilMs, signal);
    if (isAtWork(this.moment())) await this.parts.live.endAgentOf(run.task);
    await run.commit({ turn: undefined });
  }

  async restart(): Promise<void> {
    const { run } = this;
    await this.parts.live.endAgentOf(run.task);
    const current = conversationOf(run.task);
    const conversations = run.progress.conversations.map((each) =>
      each === current ? { ...each, id: undefined } : each,
    );
    await run.commit({ conversations, turn: undefined });
  }

  async askToGoOn(key: string, why: string) {
    const text = `Respawn has stopped, because ${why}. Keep going? You can also write what the agent should try.`;
    const { checkFailure, work } = this.state();
    const shown = checkFailure ?? work.fault ?? work.message;
    const question = await this.parts.questions.ask(this.run.id, {
      key,
      kind: 'question',
      text,
      detail: shown ? { format: 'text', text: shown } : undefined,
      parts: [choose(text, [KEEP_GOING, REVIEW, FAIL], true)],
    });
    const label = chosen(question);
    if (label === REVIEW || label === FAIL) return { choice: label === FAIL ? 'fail' : 'review' } as const;
    const written = question.answer?.choices[0]?.text !== undefined;
    return { choice: 'continue', guidance: written ? answerText(question) : undefined } as const;
  }
}
