// Carries out what the machine decides. It keeps nothing itself, so it can be stopped and run again at any point.
import { Scope } from '../../base/scope';
import { whyOpen } from '../../core/respawn/breaker';
import { nextTickMs } from '../../core/respawn/deadlines';
import type { RespawnChange } from '../../core/respawn/machine';
import { handOver, inputFor, remember, type Memory } from '../../core/respawn/prompts';
import { advance } from '../../core/respawn/rules';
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
import { Suspension } from '../state/run';

export interface RespawnTurn {
  readonly key: string;
  readonly instruction: Instruction;
  readonly input: TurnInput;
  /** What an agent that has lost its conversation is to be told, with the goal. */
  readonly handOver: string;
}

/** The task that respawn keeps going. Whatever takes a key does its work once for that key. */
export interface Job {
  state(): RespawnState;
  moment(): Moment;
  /** Those that have not been sent yet. */
  followUps(): readonly string[];
  /** The new state can be read at once. The promise says when it is on disk. */
  store(change: RespawnChange): Promise<unknown>;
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
  /** Resolves once the agent has stopped. */
  interrupt(signal: AbortSignal): Promise<void>;
  /** Ends the agent's process and forgets its conversation. */
  restart(signal: AbortSignal): Promise<void>;
  askToGoOn(key: string, why: string): Promise<{ choice: BreakerChoice; guidance?: string }>;
}

/** Runs until respawn ends. Like all of a task's run, it throws a `Suspension` to wait for a person or a limit. */
export async function control(job: Job, signal: AbortSignal): Promise<RespawnEnding> {
  for (;;) {
    signal.throwIfAborted();
    const state = job.state();
    if (state.ending) return state.ending;
    // A turn that is under way is followed to its end, so that its questions are still heard.
    if (state.phase === 'paused' && job.delivery(actionKey(state)) === 'unsent') throw paused();

    const event = await performUnlessReplaced(job, state, signal);
    signal.throwIfAborted();
    if (!event || job.state().serial !== state.serial) continue;
    if (job.state().phase === 'paused') throw paused();
    await apply(job, event);
  }
}

const paused = () => new Suspension({ state: 'waiting', reason: 'paused' });

export async function apply(job: Job, event: RespawnEvent): Promise<void> {
  const state = job.state();
  const change = advance(state, event, job.moment());
  if (change.state !== state) await job.store(change);
}

async function performUnlessReplaced(job: Job, state: RespawnState, signal: AbortSignal) {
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
  const action = racing(perform(job, state, scope.signal));
  const watch = racing(supervise(job, state.serial, scope.signal));
  // Both must have unwound before anything else is typed.
  await Promise.allSettled([action, watch]);
  await watch;
  return action;
}

async function perform(job: Job, state: RespawnState, signal: AbortSignal): Promise<RespawnEvent> {
  const key = actionKey(state);
  if (state.turn) {
    const memory = await job.memory(state.forgetful);
    const turn = {
      key,
      instruction: state.turn,
      input: inputFor(state.turn, state, memory),
      handOver: handOver(state, memory),
    };
    signal.throwIfAborted();
    return { type: 'ended', end: await job.turn(turn, signal) };
  }
  if (state.phase === 'assessing') return { type: 'assessed', ...(await job.assess(signal)) };
  if (state.phase === 'tripped') return { type: 'answered', ...(await job.askToGoOn(key, whyOpen(state.breaker))) };
  await (state.phase === 'restarting' ? job.restart(signal) : job.interrupt(signal));
  return { type: 'settled' };
}

/** Tells the machine of confirmations and deadlines, and returns once it has moved on to another action. */
async function supervise(job: Job, serial: number, signal: AbortSignal): Promise<void> {
  for (let state = job.state(); state.serial === serial; state = job.state()) {
    signal.throwIfAborted();
    const dueMs = nextTickMs(state);
    const remembering = remember(state, job.followUps());
    if (remembering !== state) {
      await job.store({ state: remembering, notes: [], events: [] });
    } else if (state.phase === 'kickstarting' && job.delivery(actionKey(state)) === 'taken') {
      await apply(job, { type: 'taken' });
    } else if (dueMs !== undefined && job.moment().runningMs >= dueMs) {
      const tree = await job.measure();
      signal.throwIfAborted();
      await apply(job, { type: 'tick', tree });
    } else {
      await job.nextChange(signal, dueMs);
    }
  }
}
