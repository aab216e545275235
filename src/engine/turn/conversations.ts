import { paragraphs, tail } from '../../base/text';
import { delegationGuidance } from '../../core/opinions/tools';
import { answerText } from '../../core/question/answers';
import { commitMessageGuidance } from '../../core/review/description';
import { describeExit, type Exit } from '../../core/session/exit';
import type { Ending, Turn, TurnInput } from '../../core/task/progress';
import { conversationOf, isInteractive, type Task } from '../../core/task/task';
import type { TurnDecision } from '../../core/turn/decisions';
import { BACKGROUND_NUDGE, CARRY_ON, GUIDANCE, pastAnswer, recap } from '../../core/turn/prompts';
import type { Questions } from '../questions/questions';
import { MAX_PLACES } from '../sessions/commands';
import type { AgentStarter } from '../sessions/start-agent';
import type { TaskSessions } from '../sessions/task-sessions';
import { merged, type Change } from '../state/change';
import { sessionId } from '../state/ids';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import type { GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import { writeResults } from './results';

/** An agent that dies this often in one turn is not going to finish it. */
const MAX_RESTARTS = 5;
/** The first restart is at once. The second waits this long, and each later one twice as long. */
const RESTART_DELAY_MS = 1000;
/** Where an agent leaves a note for whoever comes next, in the task's shared folder. */
export const HANDOVER_NOTE = 'handover.md';
const MAX_NOTE_BYTES = 20_000;
const MAX_ANSWERS = 20;
const EXIT_OUTPUT_BYTES = 4000;
/** Enough to show a repository's style. */
const RECENT_SUBJECTS = 8;

interface Parts extends Pick<State, 'clock' | 'taskFiles'> {
  readonly questions: Questions;
  readonly sessions: TaskSessions;
  readonly starter: AgentStarter;
  readonly gitFor: GitFor;
  readonly workspaces: Workspaces;
}

/** Keeps a turn's conversation going across sessions: resumes it by id, or starts afresh with a recap. */
export class Conversations {
  constructor(private readonly parts: Parts) {}

  async startSession(run: Run, signal: AbortSignal, afresh = false): Promise<undefined> {
    const { workspaces, starter } = this.parts;
    await run.untilDispatching();
    const { name, model } = run.task.agent;
    const resume = afresh ? undefined : conversationOf(run.task)?.id;
    const input = resume === undefined ? await this.#withRecap(run) : run.turn.input;
    const { key, serial } = run.nextKey('agent');
    const id = sessionId(run.id, key);

    const intent = ({ progress = run.progress }: Task): Change => {
      const others = progress.conversations.filter((each) => each !== conversationOf(run.task));
      const conversations = [...others, { agent: name, model, session: id, id: resume }];
      const turn = { ...run.turn, input, session: id };
      const text = `Started ${name} afresh, because it no longer has the conversation`;
      return {
        task: { progress: { ...progress, serial, conversations, turn } },
        notes: afresh ? [{ kind: 'decision', text }] : [],
      };
    };
    const [folders, guidance] = await Promise.all([workspaces.attach(run.id), this.#guidance(run.task)]);
    const prompt = input.kind === 'prompt' ? { id: run.turn.inputId, text: input.text } : undefined;
    const owner = isInteractive(run.task) ? 'user' : 'task';
    await starter.start(run.id, { id, agent: name, model, owner, folders, guidance, resume, prompt, intent }, signal);
  }

  /** Readies a turn whose session has ended for a new session, with any answers that the old one never got. */
  async restart(
    run: Run,
    { exit, taken }: Extract<TurnDecision, { kind: 'restart' }>,
    signal: AbortSignal,
  ): Promise<Ending | undefined> {
    const { clock, questions } = this.parts;
    const cause = `${run.task.agent.name} ${describeExit(exit)}`;
    if (exit.placeGone !== undefined) return this.#startOver(run, cause);
    const died = exit.cause === 'lost' || exit.cause === 'exited';
    const restarts = run.turn.restarts + (died ? 1 : 0);
    if (restarts > MAX_RESTARTS)
      return { outcome: 'failed', message: `${cause}. It had been restarted ${MAX_RESTARTS} times in this turn.` };
    const atMs = clock.now() + (died && restarts > 1 ? RESTART_DELAY_MS * 2 ** (restarts - 2) : 0);
    while (clock.now() < atMs) await run.nextChange(atMs, signal);

    const missed = questions
      .of(run.id)
      .filter(({ session, state, delivery }) => session === run.turn.session && state === 'answered' && !delivery);
    const change: Change = {
      questions: missed.map((question) => ({ ...question, delivery: 'told' })),
      notes: [{ kind: 'decision', text: `Resuming the conversation, because ${cause}` }],
    };
    const answers = new Set([
      // A CLI that is killed may have taken an answer and not yet saved it with its conversation.
      ...(died ? this.#latestAnswers(run) : []),
      ...missed.filter(({ kind }) => kind !== 'dialog').map((each) => pastAnswer(each.text, answerText(each))),
    ]);
    await (taken
      ? replaceInput(run, paragraphs(...answers, CARRY_ON), { restarts }, change)
      : run.commitTurn({ restarts, session: undefined }, change));
    return undefined;
  }

  /** What the agent remembers of the turn would not fit the files, so it gets a recap in place of its conversation. */
  async #startOver(run: Run, cause: string): Promise<Ending | undefined> {
    const { input, original, placesLost = 0 } = run.turn;
    if (placesLost >= MAX_PLACES)
      return { outcome: 'failed', message: `${cause}. It had lost its place ${MAX_PLACES} times in this turn.` };
    const conversations = run.progress.conversations.filter((each) => each !== conversationOf(run.task));
    const { key: inputId, serial } = run.nextKey('input');
    const again: TurnInput = input.kind === 'prompt' ? input : { kind: 'prompt', text: original ?? CARRY_ON };
    const turn = { ...run.turn, input: again, inputId, session: undefined, placesLost: placesLost + 1 };
    const text = `Doing the turn again from the last checkpoint, with a recap, because ${cause}`;
    await run.commit({ serial, conversations, turn }, { notes: [{ kind: 'decision', text }] });
    return undefined;
  }

  /** `cause` is the error that the agent reported, or the way in which its process ended. */
  async describeFailure({ task }: Run, cause: string | Exit): Promise<string> {
    const { name } = task.agent;
    if (typeof cause === 'string') return `${name} reported an error: ${cause}`;
    const session = { id: conversationOf(task)?.session ?? '', task: task.id };
    const { text } = await this.parts.sessions.output(session, EXIT_OUTPUT_BYTES);
    return paragraphs(`${name} ${describeExit(cause)} before it had finished.`, tail(text.trim(), 1500));
  }

  async #guidance(task: Task): Promise<string | undefined> {
    if (isInteractive(task)) return undefined;
    const [repo] = task.workspace.repos;
    if (!repo || task.spec.isolation === 'none') return GUIDANCE;
    const git = (await this.parts.gitFor(task.id))(repo.path);
    const subjects = await git.subjects(undefined, repo.baseCommit, RECENT_SUBJECTS).catch(() => []);
    const { delegate } = task.spec;
    return [GUIDANCE, commitMessageGuidance(subjects), ...(delegate ? [delegationGuidance(delegate)] : [])].join('\n');
  }

  /** The turn's input, made to stand alone for an agent that remembers nothing. */
  async #withRecap(run: Run): Promise<TurnInput> {
    const { taskFiles } = this.parts;
    const { input, original } = run.turn;
    if (input.kind !== 'prompt' || input.opening || (isInteractive(run.task) && !original)) return input;
    const note = await taskFiles.readShared(run.id, HANDOVER_NOTE, MAX_NOTE_BYTES);
    const told = this.#latestAnswers(run).filter((answer) => !input.text.includes(answer));
    const text = paragraphs(recap(run.task, note, await writeResults(taskFiles, run)), ...told, original, input.text);
    return { kind: 'prompt', text, opening: true };
  }

  #latestAnswers({ id }: Run): string[] {
    const answers = this.parts.questions.usersAnswers(id).slice(-MAX_ANSWERS);
    return answers.map(({ question, answer }) => pastAnswer(question, answer));
  }
}

/** Gives the turn a new prompt, to be sent once there is a session to take it. */
export async function replaceInput(run: Run, text: string, turn: Partial<Turn> = {}, also?: Change): Promise<void> {
  const { input, original } = run.turn;
  const { key: inputId, serial } = run.nextKey('input');
  const replaced: Turn = {
    ...run.turn,
    input: { kind: 'prompt', text, duringBackground: text === BACKGROUND_NUDGE },
    original: original ?? (input.kind === 'prompt' && !input.opening ? input.text : undefined),
    ...{ inputId, session: undefined, held: false, ...turn },
  };
  await run.commit({ serial, turn: replaced }, merged({ notes: [{ kind: 'prompt', text, detail: text }] }, also ?? {}));
}
