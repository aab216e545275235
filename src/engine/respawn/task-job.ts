import { hasCode, messageOf } from '../../base/errors';
import { answerText, choose, chosen } from '../../core/question/answers';
import { withoutPhrase } from '../../core/respawn/completion';
import { isReadyForInput, isAtWork, type RespawnChange } from '../../core/respawn/machine';
import type { Assessment, RespawnState } from '../../core/respawn/state';
import { commitMessage } from '../../core/review/review';
import type { TurnEnd } from '../../core/task/progress';
import { conversationOf, isInteractive } from '../../core/task/task';
import { quitByUser } from '../../core/turn/decisions';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Run } from '../state/run';
import { HANDOVER_NOTE } from '../turn/conversations';
import { takeTurn } from '../turn/turns';
import { runCheck } from '../workspace/checks';
import { apply, type RespawnTurn, type Job } from './controller';
import { recall } from './memory';
import { changeFor, momentOf, typingUntilMs } from './moment';
import { guardInitFiles, leaveOutNotes, restoreInitFiles } from './own-files';

/** A CLI stops within a second of Esc. One that has not by now is itself hung, and its process is ended. */
const INTERRUPT_PATIENCE_MS = 20_000;

const KEEP_GOING = 'Keep going';
const REVIEW = 'Review it as it is';
const FAIL = 'Fail the task';

/** A running task, as the controller sees it. */
export class TaskJob implements Job {
  #writtenHandOver: string | undefined;

  constructor(
    private readonly run: Run,
    private readonly goal: string | undefined,
  ) {}

  state(): RespawnState {
    const { respawn } = this.run.task;
    if (!respawn) throw new Error('Respawn has not begun.');
    return respawn;
  }

  moment() {
    return momentOf(this.run.task, this.run.parts);
  }

  followUps() {
    return this.run.task.followUps;
  }

  store(outcome: RespawnChange) {
    return this.run.commit({}, changeFor(this.run.task, outcome));
  }

  nextChange(signal: AbortSignal, runningMs?: number) {
    const { spentMs, sinceMs } = this.run.progress.clock;
    const atMs = runningMs === undefined || sinceMs === undefined ? undefined : sinceMs + runningMs - spentMs;
    return this.run.parts.ledger.nextChange(this.run.id, signal, atMs);
  }

  memory(inFull: boolean) {
    return recall(this.run, this.goal, inFull);
  }

  delivery(key: string) {
    const { turn } = this.run.progress;
    if (turn?.key !== key) return 'unsent';
    return this.run.parts.live.readingOf(this.run.task)?.taken === turn.inputId ? 'taken' : 'sent';
  }

  async turn({ key, instruction, input, handOver }: RespawnTurn, signal: AbortSignal): Promise<TurnEnd> {
    const { run } = this;
    if (handOver !== this.#writtenHandOver) await run.parts.files.writeShared(run.id, HANDOVER_NOTE, handOver);
    this.#writtenHandOver = handOver;
    await (instruction === 'init' ? guardInitFiles(run) : restoreInitFiles(run));
    await run.enter('step');

    const { phase, pause } = this.state();
    const housekeeping = !['watching', 'kickstarting'].includes(pause?.phase ?? phase) && instruction !== 'goal';
    signal.throwIfAborted();
    const end = await takeTurn(run, { key, input, housekeeping, respawning: true }, signal);

    const wroteNote = instruction === 'update' && this.state().options.kickstart !== false;
    if (wroteNote && end.outcome === 'completed' && end.changed) await leaveOutNotes(run);
    // The user has said that this turn is over, though the session does not show it. A new one will.
    const { activity } = this.moment();
    if (!isInteractive(run.task) && (activity === 'unknown' || activity === 'background')) await this.#endAgent();
    await this.stopIfUserFinished();
    return end;
  }

  /** Finishing a task by hand, or leaving its agent, switches respawn off. */
  async stopIfUserFinished(): Promise<void> {
    const { task, progress, parts } = this.run;
    if (progress.finishing || (isInteractive(task) && quitByUser(parts.live.readingOf(task))))
      await apply(this, { type: 'stop' });
  }

  measure() {
    // Git can trip over files that the agent is changing just then, which is no reason to end its turn.
    return this.run.parts.workspaces.checkpoint(this.run.id, 'During a turn').catch(() => undefined);
  }

  async assess(signal: AbortSignal): Promise<Assessment> {
    const { run } = this;
    let waited = false;
    for (let now; (now = this.moment()).userTyping || now.activity === 'unknown'; waited = true)
      await run.nextChange(now.userTyping ? typingUntilMs(run.parts.live.readingOf(run.task)) : undefined, signal);
    await restoreInitFiles(run);

    const atRest = isReadyForInput(this.moment());
    if (atRest && !run.progress.checking) await this.#commitCycle(waited || !run.progress.turn?.end);
    const check = atRest || run.progress.checking ? await runCheck(run) : undefined;
    const { tree = '', diff } = run.task.review;
    // A result for other trees, or for an agent that is still at work, must not end the run.
    const sound = atRest && (!check || check.tree === tree);
    return sound
      ? { tree, diff, check: check && { passed: check.outcome === 'passed', output: check.output } }
      : { tree, diff, outdated: true };
  }

  async #commitCycle(measureFirst: boolean): Promise<void> {
    const { id, parts, signal } = this.run;
    if (measureFirst) await parts.workspaces.checkpoint(id, 'End of cycle');
    const { spec, workspace } = this.run.task;
    if (spec.isolation === 'none' || taskReposOf(workspace).every(({ row }) => row.saved?.files === row.saved?.head))
      return;
    const { cycle, work, options } = this.state();
    const body = withoutPhrase(work.message, options.phrase);
    const subject = cycle === 0 ? spec.title : `${spec.title} (part ${cycle + 1})`;
    await parts.workspaces.commit(id, commitMessage(subject, body), signal).catch((error: unknown) => {
      // A hook may well refuse work that is half done. It is checkpointed, and the next cycle tries again.
      if (!hasCode(error, 'commit_refused')) throw error;
      parts.ledger.note(id, { kind: 'warning', text: messageOf(error), detail: messageOf(error) });
    });
  }

  async interrupt(signal: AbortSignal): Promise<void> {
    const { run } = this;
    const untilMs = Date.now() + INTERRUPT_PATIENCE_MS;
    if (this.moment().activity === 'working') await run.parts.live.of(run.task)?.session?.interrupt();
    while (this.moment().activity === 'working' && Date.now() < untilMs) await run.nextChange(untilMs, signal);
    if (isAtWork(this.moment())) await this.#endAgent();
    await run.commit({ turn: undefined });
  }

  async restart(): Promise<void> {
    const { run } = this;
    await this.#endAgent();
    const current = conversationOf(run.task);
    const conversations = run.progress.conversations.map((each) =>
      each === current ? { ...each, id: undefined } : each,
    );
    await run.commit({ conversations, turn: undefined });
  }

  async #endAgent(): Promise<void> {
    const { live } = this.run.parts;
    const agent = live.of(this.run.task);
    if (agent) await live.end(agent.id);
  }

  async askToGoOn(key: string, why: string) {
    const text = `Respawn has stopped, because ${why}. Keep going? You can also write what the agent should try.`;
    const { checkFailure, work } = this.state();
    const shown = checkFailure ?? work.fault ?? work.message;
    const question = await this.run.parts.questions.ask(this.run.id, {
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
