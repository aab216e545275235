// The real controller and machine, on a fake clock, around a simulated agent, store and runner.
import assert from 'node:assert/strict';
import FakeTimers from '@sinonjs/fake-timers';
import { presets } from '../../../src/core/respawn/options';
import { advance } from '../../../src/core/respawn/rules';
import { beginRespawn } from '../../../src/core/respawn/state';
import { control } from '../../../src/engine/respawn/controller';
import { Suspension } from '../../../src/engine/state/run';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DONE = `All finished.\n\n${presets.default.options.phrase}`;

/**
 * `behave(turn, world)` says what the agent does with an input: `{ms, message, edits, outcome, untaken, halt}`, all
 * optional. `halt: {activity, ms}` is a question or a limit midway, during which the task's clock stands still.
 */
export class World {
  clock = FakeTimers.createClock(0);
  /** Every input typed, as `{key, instruction, text}`. */
  sent = [];
  notes = [];
  events = [];
  asked = [];
  answers = [];
  waitingFollowUps = [];
  interrupts = 0;
  restarts = 0;
  edits = 0;
  /** The prompts that the agent's context holds. */
  context = [];
  activity = 'idle';
  userTyping = false;
  contextPercent = 50;
  can = { clear: true, init: true, compact: true };
  check = undefined;
  choose = () => 'continue';
  ending = undefined;

  #turns = new Map();
  #current;
  #waiters = new Set();
  #run;
  #haltedMs = 0;
  #haltedAt;

  constructor(options = {}, behave = () => ({})) {
    this.behave = behave;
    this.saved = beginRespawn({ ...presets.default.options, ...options }, 'goal', this.moment());
  }

  get steps() {
    return this.sent.map(({ instruction }) => instruction).join(' ');
  }

  /** Runs to the end, or until `forMs` has passed. */
  async run(forMs = 100 * HOUR) {
    if (!this.#run) this.#start();
    const untilMs = this.clock.now + forMs;
    const stop = this.clock.setTimeout(() => {}, forMs);
    for (;;) {
      await new Promise(setImmediate);
      if (this.fault) throw this.fault;
      if (this.ending || this.clock.now >= untilMs) break;
      this.clock.next();
    }
    this.clock.clearTimeout(stop);
    return this.ending;
  }

  /** What the Api's handler does. */
  command(type) {
    this.store(advance(this.saved, { type }, this.moment()));
    if (this.parked && this.saved.phase !== 'paused') this.#carryOn();
  }

  /** The engine goes away and another takes over, with nothing but the stored state. */
  reload() {
    if (this.#haltedAt !== undefined || this.ending) return;
    this.#run.abort();
    this.#start();
  }

  get waiters() {
    return this.#waiters.size;
  }

  #start() {
    const run = (this.#run = new AbortController());
    control(this, run.signal).then(
      (ending) => (this.ending = ending),
      (error) => {
        if (run.signal.aborted) return;
        if (!(error instanceof Suspension)) return void (this.fault = error);
        this.#haltedAt = this.clock.now;
        this.parked = error.status.reason === 'paused';
        if (!this.parked) this.clock.setTimeout(() => this.#carryOn(), error.forMs);
      },
    );
  }

  #carryOn() {
    this.#haltedMs += this.clock.now - this.#haltedAt;
    this.#haltedAt = undefined;
    this.parked = false;
    this.#start();
  }

  #changed() {
    for (const wake of [...this.#waiters]) wake();
  }

  #suspension(forMs) {
    return Object.assign(new Suspension({ state: 'waiting', reason: 'question' }), { forMs });
  }

  #assertAtRest(what) {
    assert.equal(this.activity, 'idle', `${what} while the agent was at: ${this.activity}`);
  }

  // The controller's subject.

  state() {
    return this.saved;
  }

  followUps() {
    return this.waitingFollowUps;
  }

  moment() {
    const { activity, userTyping, contextPercent, can } = this;
    const runningMs = (this.#haltedAt ?? this.clock.now) - this.#haltedMs;
    const spent = { tokens: this.sent.length * 100, costUsd: this.sent.length * 0.25 };
    return { runningMs, activity, userTyping, contextPercent, can, tree: `tree ${this.edits}`, ...spent };
  }

  store({ state, notes, events }) {
    this.saved = JSON.parse(JSON.stringify(state));
    this.notes.push(...notes.map(({ text }) => text));
    this.events.push(...events);
    this.#changed();
    return Promise.resolve();
  }

  nextChange(signal, runningMs) {
    return new Promise((resolve, reject) => {
      const wake = () => {
        if (timer) this.clock.clearTimeout(timer);
        this.#waiters.delete(wake);
        signal.removeEventListener('abort', wake);
        if (signal.aborted) reject(signal.reason);
        else resolve();
      };
      const timer = runningMs !== undefined && this.clock.setTimeout(wake, runningMs - this.moment().runningMs);
      this.#waiters.add(wake);
      signal.addEventListener('abort', wake);
      if (signal.aborted) wake();
    });
  }

  async memory(inFull) {
    const committed = inFull ? `${this.edits} files changed` : '';
    return { goal: 'Port the parser.', answers: this.answers, committed, checkCommand: 'npm test' };
  }

  delivery(key) {
    return this.#turns.get(key)?.delivery ?? 'unsent';
  }

  async turn({ key, instruction, input, handOver }, signal) {
    if (!this.#turns.has(key)) this.#begin(key, instruction, input);
    const turn = this.#turns.get(key);
    if (turn.halt && !turn.untaken) {
      const { activity, ms } = turn.halt;
      turn.halt = undefined;
      this.activity = activity;
      this.clock.setTimeout(() => {
        if (activity === 'question') this.answers.push({ question: 'Which?', answer: `Answer ${this.answers.length}` });
        this.activity = 'working';
        this.#work(turn);
      }, ms);
      throw this.#suspension(ms);
    }
    if (turn.losesConversation) {
      turn.losesConversation = false;
      this.context = [handOver, input.text];
    }
    while (!turn.end) await this.nextChange(signal);
    return turn.end;
  }

  #begin(key, instruction, input) {
    if (instruction === 'watch') return void this.#turns.set(key, this.#current);
    this.#assertAtRest(`${instruction} was typed`);
    if (this.#current?.untaken) this.clock.clearTimeout(this.#current.timer);
    const typed = { key, instruction, text: input.text };
    this.sent.push(typed);
    const plan = this.behave(typed, this) ?? {};
    const turn = (this.#current = { instruction, ...plan, delivery: plan.untaken ? 'sent' : 'taken' });
    this.#turns.set(key, turn);
    // The typing gate gives up in the end, though here later than any deadline of the machine's.
    const giveUp = () => this.#finish(turn, { outcome: 'failed', message: 'Not taken' });
    if (plan.untaken) return void (turn.timer = this.clock.setTimeout(giveUp, HOUR));
    if (input.kind === 'clear') this.context = [];
    else this.context.push(input.text ?? `/${input.kind}`);
    this.activity = 'working';
    if (!turn.halt) this.#work(turn);
    this.#changed();
  }

  #work(turn) {
    const isWork = turn.instruction === 'goal' || turn.instruction === 'kickstart';
    const { ms = isWork ? MINUTE : 1000, edits = isWork, outcome = 'completed' } = turn;
    const message = turn.message ?? (turn.instruction === 'update' ? `Note ${this.saved.cycle + 1}` : 'More to do.');
    turn.timer = this.clock.setTimeout(() => this.#finish(turn, { outcome, message, changed: edits }), ms);
  }

  #finish(turn, end) {
    this.clock.clearTimeout(turn.timer ?? 0);
    if (end.changed) this.edits++;
    turn.end = end;
    this.activity = 'idle';
    this.#changed();
  }

  /** The user prompts the agent in its terminal. */
  userPrompts(plan) {
    this.activity = 'working';
    this.#work((this.#current = { instruction: 'goal', delivery: 'taken', ...plan }));
  }

  get agentTimers() {
    return this.#current?.timer && !this.#current.end ? 1 : 0;
  }

  async measure() {
    return this.moment().tree;
  }

  async assess(signal) {
    do await this.nextChange(signal, this.moment().runningMs + 5000);
    while (this.userTyping);
    return { tree: this.moment().tree, diff: { files: this.edits, added: 1, removed: 0 }, check: this.check?.(this) };
  }

  async interrupt() {
    assert.ok(['working', 'idle'].includes(this.activity), `interrupted at: ${this.activity}`);
    this.interrupts++;
    this.#finish(this.#current, { outcome: 'completed', message: '', changed: false });
  }

  async restart() {
    this.restarts++;
    this.#finish(this.#current, { outcome: 'failed', message: '' });
    this.context = [];
  }

  async askToGoOn(key, why) {
    if (this.asked.some((asked) => asked.key === key)) return { choice: this.choose(this), guidance: this.guidance };
    this.asked.push({ key, why, cycle: this.saved.cycle });
    throw this.#suspension(10 * MINUTE);
  }
}

export const CYCLE = 'update clear init kickstart';
export const isWork = ({ instruction }) => instruction === 'goal' || instruction === 'kickstart';
export const textsOf = (world, instruction) =>
  world.sent.filter((each) => each.instruction === instruction).map(({ text }) => text);
