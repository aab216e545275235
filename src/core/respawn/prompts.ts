import { head, lastLine, paragraphs } from '../../base/text';
import type { TurnInput } from '../task/progress';
import { fenced } from '../turn/prompts';
import { positionOf } from './breaker';
import type { Instruction, RespawnState } from './state';

/** What a fresh context is told, besides what the machine keeps itself. */
export interface Memory {
  readonly goal: string;
  /** Oldest first. */
  readonly answers: readonly { readonly question: string; readonly answer: string }[];
  /** The commits and changed files on the task's branch. */
  readonly committed: string;
  readonly checkCommand: string;
}

const MAX_ANSWERS = 40;
const MAX_FOLLOW_UPS = 10;
const MAX_ANSWER_LENGTH = 1500;
const MAX_COMMITTED_LENGTH = 4000;

const UPDATE =
  'Your context may be cleared next. Reply with a hand-over note for whoever carries on with no memory of this ' +
  'conversation: what is done, what remains, what you tried that failed, and the very next step. Your reply is the ' +
  'note, so change no files for it.';
const WORK_THEN_UPDATE =
  'Carry on with the job. Your context may be cleared afterwards, so end your turn with a hand-over note: what is ' +
  'done, what remains, what you tried that failed, and the very next step.';
const KICKSTART = 'Carry on with the job from where it stands. Do the next piece of real work.';

const section = (title: string, body: string | undefined) => body && `## ${title}\n\n${body.trim()}`;
const own = (option: boolean | string, standard: string): string => (typeof option === 'string' ? option : standard);

/** Keeps the follow-ups that wait to be sent. Returns the same state if it has them all. */
export function remember(state: RespawnState, waiting: readonly string[]): RespawnState {
  const latest = waiting.slice(-MAX_FOLLOW_UPS).map((text) => head(text, MAX_ANSWER_LENGTH));
  if (latest.every((text) => state.followUps.includes(text))) return state;
  const earlier = state.followUps.filter((text) => !latest.includes(text));
  return { ...state, followUps: [...earlier, ...latest].slice(-MAX_FOLLOW_UPS) };
}

function fromTheUser({ followUps }: RespawnState, { answers }: Memory) {
  const lines = answers
    .slice(-MAX_ANSWERS)
    .map(({ question, answer }) => `- ${head(question, 300)}\n  Answer: ${head(answer, MAX_ANSWER_LENGTH)}`);
  return paragraphs(
    section("The user's answers so far", lines.join('\n')),
    section('What the user has added since', followUps.map((text) => `- ${text}`).join('\n')),
  );
}

/** Everything that a context with no memory needs. */
const recap = (state: RespawnState, memory: Memory): string =>
  paragraphs(
    'You are part-way through a long job, with a fresh context. The files are as the last context left them.',
    section('The job', memory.goal),
    section('The latest hand-over note', state.note),
    fromTheUser(state, memory),
    section('The work so far', head(memory.committed, MAX_COMMITTED_LENGTH)),
  );

/** What goes with the goal to an agent that has lost its conversation, or takes over from another. */
export const handOver = (state: RespawnState, memory: Memory): string =>
  paragraphs(state.note ?? 'None has been written yet.', standing(state, memory), fromTheUser(state, memory));

/** What the last assessment found, and how to say that the job is done. It never ends with the phrase. */
function standing({ options, work, checkFailure, breaker, guidance }: RespawnState, { checkCommand }: Memory): string {
  const claimed = claimsCompletion(work.message, options.phrase);
  return paragraphs(
    section('The user says', guidance),
    work.stuck && 'Your last turn was interrupted, because it went on for long without changing any file.',
    work.fault !== undefined && `The last turn ended in an error: ${work.fault}`,
    checkFailure !== undefined &&
      section(
        'The check fails',
        `${claimed ? 'So the job is not done yet. ' : ''}${checkCommand} ended with:\n${fenced(checkFailure)}`,
      ),
    positionOf(breaker) === 'half-open' &&
      'The last cycles made no progress: the files are no further on. Try a different approach, or ask if something ' +
        'blocks you. One more cycle without progress stops the job.',
    `When the whole job is done, and only then, end your message with ${options.phrase} on a line of its own. ` +
      'If work remains when you stop, you will be asked to carry on.',
  );
}

/** What is typed for a turn. The first prompt after a clear also carries the memory. */
export function inputFor(turn: Instruction, state: RespawnState, memory: Memory): TurnInput {
  const { update, init, kickstart } = state.options;
  if (turn === 'watch' || turn === 'clear' || turn === 'compact' || (turn === 'init' && init === true))
    return { kind: turn };
  const request = {
    goal: memory.goal,
    update: own(update, kickstart === false ? WORK_THEN_UPDATE : UPDATE),
    init: own(init, ''),
    kickstart: own(kickstart, KICKSTART),
  }[turn];
  const onlyForTheNote = turn === 'update' && kickstart !== false;
  const text = paragraphs(state.forgetful && recap(state, memory), request, !onlyForTheNote && standing(state, memory));
  return { kind: 'prompt', text, opening: state.forgetful || turn === 'goal' };
}

const bare = (text: string): string =>
  text
    .replace(/[*`"'“”‘’]/g, '')
    .replace(/[\s.!]+$/, '')
    .toLowerCase();

/**
 * Whether a message ends with the phrase, as a line or a sentence of its own. "I will end with PHRASE" and an echo of
 * the prompt do not: no prompt of Drover's ends with it.
 */
export function claimsCompletion(message: string, phrase: string): boolean {
  const line = bare(lastLine(message.replace(/\n```\s*$/, '')));
  const wanted = bare(phrase);
  return wanted !== '' && line.endsWith(wanted) && !/[\p{L}\p{N}_,:]\s*$/u.test(line.slice(0, -wanted.length));
}

/** A final message as the user should read it. */
export function withoutPhrase(message: string, phrase: string): string {
  const lines = message.trimEnd().split('\n');
  return lines.length > 1 && bare(lastLine(message)) === bare(phrase)
    ? lines.slice(0, -1).join('\n').trimEnd()
    : message;
}
