import { resolve } from 'node:path';
import { head, lastLine, oneLine } from '../../base/text';
import { answerText, ASSUMPTION, lapsedInto } from '../../core/question/answers';
import { endsWithQuestion, inputRequest, type InputRequest } from '../../core/question/need-input';
import type { Question } from '../../core/question/question';
import { wordsOfRequest } from '../../core/review/comments';
import { takeCommitMessage, type HistoryEntry } from '../../core/review/description';
import type { Ending, Turn, TurnEnd, TurnInput } from '../../core/task/progress';
import { stepText } from '../../core/task/spec';
import { conversationOf, isInteractive, type Task } from '../../core/task/task';
import { afterTurn, isSilent } from '../../core/turn/decisions';
import type { Questions } from '../questions/questions';
import type { LiveAgents } from '../sessions/live-agents';
import { merged, type Change } from '../state/change';
import { historyChange, historyOf } from '../state/history';
import { derivedId } from '../state/ids';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import type { Workspaces } from '../workspace/workspaces';
import { warnsOfNoProgress, type TurnLoop } from './follow-turn';

/** A question longer than this is shown in full below a heading. */
const MAX_HEADING_CHARS = 500;
const MAX_ASSUMPTIONS = 50;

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

interface Parts extends Pick<State, 'values'> {
  readonly questions: Questions;
  readonly live: LiveAgents;
  readonly workspaces: Workspaces;
  readonly loop: TurnLoop;
}

/** An agent's turns, from the input to the checkpoint at their end. */
export class Turns {
  constructor(private readonly parts: Parts) {}

  /**
   * Gives the agent one input and sees it through, with every answer and follow-up that it takes. Throws a `Suspension`
   * whenever that means waiting. Aborting `signal` leaves the agent as it is.
   */
  async take(run: Run, request: TurnRequest, signal = run.signal): Promise<TurnEnd> {
    const { key, housekeeping, respawning = false } = request;
    const begin = (input: TurnInput, followUp: string | undefined, also?: Change) =>
      beginTurn(run, { key, input, housekeeping, followUp }, also);
    if (run.progress.turn?.key !== key) await begin(request.input, request.followUp, request.also);

    for (;;) {
      const end = await this.#endOf(run, signal);
      const { task, turn } = run;
      const followUpWaiting = task.followUps.length > 0 && !housekeeping;
      const next = afterTurn(end, { interactive: isInteractive(task), respawning, followUpWaiting });
      if (next.kind === 'ask') {
        const question = await this.askForInput(run, turn.inputId, next.request, conversationOf(task)?.session);
        if (run.progress.step?.skip || lapsedInto(question) === 'skip')
          return { outcome: 'skipped', message: end.message };
        // A withdrawn question was answered in the terminal, so the agent is at work already.
        const input: TurnInput = question.answer ? { kind: 'prompt', text: answerText(question) } : { kind: 'watch' };
        await begin(input, turn.followUp);
      } else if (next.kind === 'follow-up') {
        const [text = '', ...followUps] = task.followUps;
        await begin({ kind: 'prompt', text }, text, { task: { followUps } });
      } else {
        return end;
      }
    }
  }

  /** Puts a step's request for input to the user. `session` is that of the agent that asked, if one did. */
  askForInput(run: Run, key: string, request: InputRequest, session?: string): Promise<Question> {
    const { questions, live } = this.parts;
    const whole = request.question.trim() || workAtHand(run);
    const asksLast = whole.length > MAX_HEADING_CHARS && endsWithQuestion(whole);
    const heading = head(asksLast ? lastLine(whole) : whole, MAX_HEADING_CHARS);
    const named =
      request.file === undefined ? undefined : { file: resolve(run.folder, request.file), line: request.line };
    const edited = session === undefined ? undefined : live.readingOf(run.task)?.lastEdited;
    return questions.ask(run.id, {
      key,
      kind: 'question',
      text: heading,
      detail: heading === whole ? undefined : { format: 'markdown', text: whole },
      parts: [{ text: heading, options: request.options, multiple: false, freeText: true }],
      location: named ?? (edited === undefined ? undefined : { file: edited }),
      step: !!run.progress.step,
      fromAgent: session !== undefined,
      lapses: session === undefined ? undefined : { session, activity: 'idle' },
    });
  }

  async #endOf(run: Run, signal: AbortSignal): Promise<TurnEnd> {
    for (;;) {
      signal.throwIfAborted();
      if (run.turn.end) return run.turn.end;
      await this.#recordEnd(run, await this.parts.loop.untilEnd(run, signal));
    }
  }

  async #recordEnd(run: Run, ending: Ending): Promise<void> {
    const { values, workspaces } = this.parts;
    const { outcome } = ending;
    const { input } = run.turn;
    const { rest: message, commitMessage } = takeCommitMessage(ending.message, 'text' in input ? input.text : '');
    const history = historyOf(values, run.task);
    const tree = isSilent(run.turn)
      ? run.turn.tree
      : await workspaces.checkpoint(run.id, turnLabel(commitMessage ?? message));
    const { task, turn } = run;
    const end: TurnEnd =
      outcome === 'completed' ? { outcome, message, changed: tree !== turn.tree } : { outcome, message };
    const assumed = message.split('\n').flatMap((line) => line.split(ASSUMPTION).slice(1, 2));
    const assumptions = [...task.assumptions, ...assumed.map((text) => text.replace(/^[*_\s]+/, ''))];
    const entry =
      outcome === 'completed' ? historyEntry(task, turn, history.at(-1), message, commitMessage) : undefined;
    const described = historyChange(values, task, entry, history);
    await run.commitTurn(
      { end },
      {
        values: described.values,
        task: {
          ...described.task,
          ...(outcome === 'completed' && message && !turn.housekeeping && { summary: message }),
          ...(warnsOfNoProgress(task) && { warning: undefined }),
          assumptions: assumptions.slice(-MAX_ASSUMPTIONS),
        },
        notes: message ? [{ kind: outcome === 'failed' ? 'warning' : 'message', text: message, detail: message }] : [],
      },
    );
  }
}

/** A turn's checkpoint is named by the first line of what the agent said of it. */
function turnLabel(account: string): string {
  const [first = ''] = account.trim().split('\n', 1);
  return first ? `End of turn: ${oneLine(first, 72)}` : 'End of turn';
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
    { serial, turn: { ...turn, inputId, tree: run.task.review.tree, restarts: 0, unclearQuestions: 0 } },
    merged(also, input.kind === 'watch' ? {} : { notes: [{ kind: 'prompt', text, detail: text }] }),
  );
}

/** What a turn adds to the history from which its task is described. */
function historyEntry(
  { review }: Task,
  { key, input, followUp, housekeeping }: Turn,
  last: HistoryEntry | undefined,
  message: string,
  commitMessage: string | undefined,
): HistoryEntry | undefined {
  const { checkpoints: checkpoint = 0, tree = '', diff, returnedWith } = review;
  if (!diff?.files) return last && last.restored !== 0 ? { checkpoint, tree, restored: 0 } : undefined;
  if (housekeeping || inputRequest(message) || (tree === last?.tree && !commitMessage)) return undefined;
  const byUser = followUp !== undefined && derivedId([followUp]) !== returnedWith;
  // The further turns that the user did not ask for are repairs and resolved conflicts, which add nothing to tell.
  const isMending = followUp === undefined ? key.startsWith('turn:') && input.kind === 'prompt' : !byUser;
  const line = isMending ? undefined : followUp === undefined ? message : wordsOfRequest(followUp);
  return { checkpoint, tree, account: message, commitMessage, line };
}

function workAtHand({ task, progress }: Run): string {
  const step = task.spec.steps[progress.results.length];
  return step ? stepText(step) : task.spec.title;
}
