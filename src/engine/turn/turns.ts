import { answerText, lapsedInto } from '../../core/question/answers';
import type { Turn, TurnEnd, TurnInput } from '../../core/task/progress';
import { conversationOf, isInteractive } from '../../core/task/task';
import { afterTurn } from '../../core/turn/decisions';
import { merged, type Change } from '../state/change';
import type { Run } from '../state/run';
import { askForInput } from './ask-for-input';
import { followTurn } from './follow-turn';

export interface TurnRequest {
  /** Unique within the attempt. While it is the latest key, asking again carries on, or returns the same end. */
  readonly key: string;
  readonly input: TurnInput;
  readonly housekeeping?: boolean;
  readonly respawning?: boolean;
  readonly followUp?: string;
  /** Stored with the turn, when it begins. */
  readonly also?: Change;
}

/**
 * Gives the agent one input and sees it through, with every answer and follow-up that it takes. Throws a `Suspension`
 * whenever that means waiting. Aborting `signal` leaves the agent as it is.
 */
export async function takeTurn(run: Run, request: TurnRequest, signal = run.signal): Promise<TurnEnd> {
  const { key, housekeeping, respawning = false } = request;
  const begin = (input: TurnInput, followUp: string | undefined, also?: Change) =>
    beginTurn(run, { key, input, housekeeping, followUp }, also);
  if (run.progress.turn?.key !== key) await begin(request.input, request.followUp, request.also);

  for (;;) {
    const end = await followTurn(run, signal);
    const { task, turn } = run;
    const followUpWaiting = task.followUps.length > 0 && !housekeeping;
    const sequel = afterTurn(end, { interactive: isInteractive(task), respawning, followUpWaiting });
    if (sequel.kind === 'ask') {
      const question = await askForInput(run, turn.inputId, sequel.request, conversationOf(task)?.session);
      if (run.progress.step?.skip || lapsedInto(question) === 'skip')
        return { outcome: 'skipped', message: end.message };
      // A withdrawn question was answered in the terminal, so the agent is at work already.
      await begin(question.answer ? { kind: 'prompt', text: answerText(question) } : { kind: 'watch' }, turn.followUp);
    } else if (sequel.kind === 'follow-up') {
      const [text = '', ...followUps] = task.followUps;
      await begin({ kind: 'prompt', text }, text, { task: { followUps } });
    } else {
      return end;
    }
  }
}

async function beginTurn(
  run: Run,
  turn: Pick<Turn, 'key' | 'input' | 'housekeeping' | 'followUp'>,
  also: Change = {},
): Promise<void> {
  const { key: inputId, serial } = run.nextKey('input');
  const { input } = turn;
  const text = input.kind === 'prompt' ? input.text : `/${input.kind}`;
  await run.commit(
    { serial, turn: { ...turn, inputId, tree: run.task.review.tree, restarts: 0, doubts: 0 } },
    merged(also, input.kind === 'watch' ? {} : { notes: [{ kind: 'prompt', text, detail: text }] }),
  );
}
