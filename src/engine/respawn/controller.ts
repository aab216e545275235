// Carries out what the machine decides. It keeps nothing itself, so it can be stopped and run again at any point.
import { Scope } from '../../base/scope';
import { whyOpen } from '../../core/respawn/breaker';
import { nextTickMs } from '../../core/respawn/deadlines';
import { advance } from '../../core/respawn/machine';
import type { Outcome } from '../../core/respawn/move';
import { handOver, inputFor, remember, type Memory } from '../../core/respawn/prompts';
import {
  actionKey,
  type Assessment,
  type BreakerChoice,
  type Instruction,
  type Moment,
  type RespawnEnding,
  type RespawnEvent,
  type RespawnState,
} from '../../core/respawn/state';
import type { TurnEnd, TurnInput } from '../../core/task/progress';
import { Suspension } from '../state/halts';

export interface RespawnTurn {
  readonly key: string;
  readonly instruction: Instruction;
  readonly input: TurnInput;
  /** What an agent that has lost its conversation is to be told, with the goal. */
  readonly handOver: string;
}

/** The task that respawn keeps going. Whatever takes a key does its work once for that key. */
export interface Subject {
  state(): RespawnState;
  moment(): Moment;
  /** Those that have not been sent yet. */
  followUps(): readonly string[];
  /** The new state can be read at once. The promise says when it is on disk. */
  store(outcome: Outcome): Promise<unknown>;
  /** Resolves at the next change to the task, or when its running time reaches `runningMs`. */
  nextChange(signal: AbortSignal, runningMs?: number): Promise<void>;
  /** The work so far takes git to find out, so it is left empty unless `inFull`. */
  memory(inFull: boolean): Promise<Memory>;
  turn(turn: RespawnTurn, signal: AbortSignal): Promise<TurnEnd>;
  /** How far the turn with this key has come. */
  delivery(key: string): 'unsent' | 'sent' | 'taken';
  /** The fingerprint of the trees as they are now, if they can be read. */
  measure(): Promise<string | undefined>;
  assess(signal: AbortSignal): Promise<Assessment>;
  /** Resolves once the agent is at rest. */
  interrupt(signal: AbortSignal): Promise<void>;
  /** Ends the agent's process and forgets its conversation. */
  restart(signal: AbortSignal): Promise<void>;
  askToGoOn(key: string, why: string): Promise<{ choice: BreakerChoice; guidance?: string }>;
}

/** Runs until respawn ends. Like all of a task's run, it throws a `Suspension` to wait for a person or a limit. */
export async function control(subject: Subject, signal: AbortSignal): Promise<RespawnEnding> {
  for (;;) {
    signal.throwIfAborted();
    const state = subject.state();
    if (state.ending) return state.ending;
    // A turn that is under way is followed to its end, so that its questions are still heard.
    if (state.phase === 'paused' && subject.delivery(actionKey(state)) === 'unsent') throw paused();

    const event = await performUnlessReplaced(subject, state, signal);
    signal.throwIfAborted();
    if (!event || subject.state().serial !== state.serial) continue;
    if (subject.state().phase === 'paused') throw paused();
    await apply(subject, event);
  }
}

const paused = () => new Suspension({ state: 'waiting', reason: 'paused' });

export async function apply(subject: Subject, event: RespawnEvent): Promise<void> {
  const state = subject.state();
  const outcome = advance(state, event, subject.moment());
  if (outcome.state !== state) await subject.store(outcome);
}

async function performUnlessReplaced(subject: Subject, state: RespawnState, signal: AbortSignal) {
  const scope = new Scope(signal);
  /** Whichever of the two ends first ends the other, whose abort is then no fault. */
  async function racing<Result>(work: Promise<Result>): Promise<Result | undefined> {
    try {
      return await work;
    } catch (error) {
      if (!scope.signal.aborted) throw error;
      return undefined;
    } finally {
      scope.end();
    }
  }
  const action = racing(perform(subject, state, scope.signal));
  const watch = racing(supervise(subject, state.serial, scope.signal));
  // Both must have unwound before anything else is typed.
  await Promise.allSettled([action, watch]);
  await watch;
  return action;
}

async function perform(subject: Subject, state: RespawnState, signal: AbortSignal): Promise<RespawnEvent> {
  const key = actionKey(state);
  if (state.turn) {
    const memory = await subject.memory(state.forgetful);
    const turn = {
      key,
      instruction: state.turn,
      input: inputFor(state.turn, state, memory),
      handOver: handOver(state, memory),
    };
    signal.throwIfAborted();
    return { type: 'ended', end: await subject.turn(turn, signal) };
  }
  if (state.phase === 'assessing') return { type: 'assessed', ...(await subject.assess(signal)) };
  if (state.phase === 'tripped') return { type: 'answered', ...(await subject.askToGoOn(key, whyOpen(state.breaker))) };
  await (state.phase === 'restarting' ? subject.restart(signal) : subject.interrupt(signal));
  return { type: 'settled' };
}

/** Tells the machine of confirmations and deadlines, and returns once it has moved on to another action. */
async function supervise(subject: Subject, serial: number, signal: AbortSignal): Promise<void> {
  for (let state = subject.state(); state.serial === serial; state = subject.state()) {
    signal.throwIfAborted();
    const dueMs = nextTickMs(state);
    const remembering = remember(state, subject.followUps());
    if (remembering !== state) {
      await subject.store({ state: remembering, notes: [], events: [] });
    } else if (state.phase === 'kickstarting' && subject.delivery(actionKey(state)) === 'taken') {
      await apply(subject, { type: 'taken' });
    } else if (dueMs !== undefined && subject.moment().runningMs >= dueMs) {
      const tree = await subject.measure();
      signal.throwIfAborted();
      await apply(subject, { type: 'tick', tree });
    } else {
      await subject.nextChange(signal, dueMs);
    }
  }
}
