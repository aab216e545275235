import { paragraphs } from '../../base/text';
import { answerText } from '../../core/question/answers';
import type { Ending, Turn, TurnInput } from '../../core/task/progress';
import { conversationOf, isInteractive, type Task } from '../../core/task/task';
import type { TurnDecision } from '../../core/turn/decisions';
import { pastAnswer, BACKGROUND_NUDGE, CARRY_ON, recap } from '../../core/turn/prompts';
import { describeExit } from '../sessions/task-sessions';
import { merged, type Change } from '../state/change';
import { sessionId } from '../state/ids';
import type { Run } from '../state/run';
import { writeResults } from './results';

/** An agent that dies this often in one turn is not going to finish it. */
const MAX_RESTARTS = 5;
/** The first restart is at once. The second waits this long, and each later one twice as long. */
const RESTART_DELAY_MS = 1000;
/** Where an agent leaves a note for whoever comes next, in the task's shared folder. */
export const HANDOVER_NOTE = 'handover.md';
const MAX_NOTE_BYTES = 20_000;
const MAX_ANSWERS = 20;

/** Starts a session for the turn's input: on the task's conversation, or with a recap if there is none. */
export async function launchForTurn(run: Run, signal: AbortSignal, afresh = false): Promise<undefined> {
  const { workspaces, launchAgent } = run.parts;
  await run.untilDispatching();
  const { name, model } = run.task.agent;
  const resume = afresh ? undefined : conversationOf(run.task)?.id;
  const input = resume === undefined ? await selfContained(run) : run.turn.input;
  const { key, serial } = run.nextKey('agent');
  const id = sessionId(run.id, key);

  const intent = ({ progress = run.progress }: Task): Change => {
    const others = progress.conversations.filter((each) => each !== conversationOf(run.task));
    const conversations = [...others, { agent: name, model, session: id, id: resume }];
    const lost = {
      kind: 'decision',
      text: `Started ${name} afresh, because it no longer has the conversation`,
    } as const;
    const turn = { ...run.turn, input, session: id };
    return { task: { progress: { ...progress, serial, conversations, turn } }, notes: afresh ? [lost] : [] };
  };
  const folders = await workspaces.attach(run.id);
  const prompt = input.kind === 'prompt' ? { id: run.turn.inputId, text: input.text } : undefined;
  const owner = isInteractive(run.task) ? 'user' : 'task';
  await launchAgent(run.id, { id, agent: name, model, owner, folders, resume, prompt, intent }, signal);
}

async function selfContained(run: Run): Promise<TurnInput> {
  const { input, original } = run.turn;
  if (input.kind !== 'prompt' || input.opening || (isInteractive(run.task) && !original)) return input;
  const note = await run.parts.files.readShared(run.id, HANDOVER_NOTE, MAX_NOTE_BYTES);
  const told = latestAnswers(run).filter((answer) => !input.text.includes(answer));
  const text = paragraphs(recap(run.task, note, await writeResults(run)), ...told, original, input.text);
  return { kind: 'prompt', text, opening: true };
}

const latestAnswers = ({ id, parts }: Run): string[] =>
  parts.questions
    .usersAnswers(id)
    .slice(-MAX_ANSWERS)
    .map(({ question, answer }) => pastAnswer(question, answer));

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

/** Sets a turn whose session has ended up for a new one, with any answers that the old one never got. */
export async function restart(
  run: Run,
  { exit, taken }: Extract<TurnDecision, { kind: 'restart' }>,
  signal: AbortSignal,
): Promise<Ending | undefined> {
  const { name } = run.task.agent;
  const died = exit.cause === 'lost' || exit.cause === 'exited';
  const restarts = run.turn.restarts + (died ? 1 : 0);
  if (restarts > MAX_RESTARTS) {
    return {
      outcome: 'failed',
      message: `${name} ${describeExit(exit)}. It had been restarted ${MAX_RESTARTS} times in this turn.`,
    };
  }
  const atMs = Date.now() + (died && restarts > 1 ? RESTART_DELAY_MS * 2 ** (restarts - 2) : 0);
  while (Date.now() < atMs) await run.nextChange(atMs, signal);

  const missed = run.parts.ledger.store
    .questions({ task: run.id })
    .filter(({ session, state, delivery }) => session === run.turn.session && state === 'answered' && !delivery);
  const change: Change = {
    questions: missed.map((question) => ({ ...question, delivery: 'told' })),
    notes: [{ kind: 'decision', text: `Resuming the conversation, because ${name} ${describeExit(exit)}` }],
  };
  const answers = new Set([
    // A CLI that is killed may have taken an answer and not yet saved it with its conversation.
    ...(died ? latestAnswers(run) : []),
    ...missed.filter(({ kind }) => kind !== 'dialog').map((each) => pastAnswer(each.text, answerText(each))),
  ]);
  await (taken
    ? replaceInput(run, paragraphs(...answers, CARRY_ON), { restarts }, change)
    : run.commitTurn({ restarts, session: undefined }, change));
  return undefined;
}
