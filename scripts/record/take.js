import { setTimeout as delay } from 'node:timers/promises';
import { spawn } from 'node-pty';
import which from 'which';
import { keys } from '../../src/agents/screen/keyboard.ts';
import { builtIn } from '../../src/agents/registry.ts';
import { HOOK_URL_PLACEHOLDER } from '../../src/engine/ports/sessions.ts';
import { localPlace } from '../../src/executors/local/local.ts';
import { Emulator } from '../../src/terminal/emulator.ts';
import { cliEnvironment } from '../../test/support/clis.ts';
import { startModel } from '../../test/support/model/index.ts';
import { repository, scratch, writeFiles } from '../../test/support/scratch.ts';
import { until } from '../../test/support/until.ts';

/** A start-up that has drawn its interface and then nothing for this long is over. */
const STILL_MS = 2000;
/** Ranges of 2 s or more must be recognised, so each activity is held for a little longer. */
const HOLD_MS = 2500;
/** Long enough for any CLI to see that Enter is no part of a paste. */
const ENTER_AFTER_MS = 500;

/**
 * One run of a CLI in a terminal. The labels come from the keys sent and the model's replies, and never from Drover's
 * screen rules. So they are a fair test of those rules, and can be made for a version that the rules get wrong.
 */
export class Take {
  #startMs = Date.now();
  #events = [];
  #edges = [[0, 'starting']];
  /** Requests that the model has yet to answer, as the functions that answer them. */
  #requests = [];
  /** The error that the model repeats until the next prompt, since a CLI may quietly try once more. */
  #failure;
  #outputAtMs = 0;
  #exited;

  static async start(agent, { size, permissions = 'edits', trusted = true, allowCommands = [] }) {
    const take = new Take();
    take.cli = builtIn[agent];
    take.model = await startModel(() => take.#failure ?? new Promise((answer) => take.#requests.push(answer)));
    const cwd = repository();
    const folder = scratch('session');
    const env = cliEnvironment(take.model, { trust: trusted ? [cwd] : [], hooks: false, subscription: true });
    const options = { permissions, allowTools: [], denyTools: [], args: [] };
    const request = { session: 'take', cwd, env, options, folders: [], allowCommands, folder, hookCommand: 'true' };
    take.launch = await take.cli.launch(request, localPlace({}));
    // No hook runs, but a CLI checks the address all the same.
    for (const [name, text] of Object.entries(take.launch.files ?? {}))
      writeFiles(folder, { [name]: text.replaceAll(HOOK_URL_PLACEHOLDER, take.model.url) });
    take.#spawn(await which(take.cli.program, { path: env.PATH }), { ...size, cwd, env });
    return take;
  }

  #spawn(program, options) {
    this.terminal = spawn(program, this.launch.args, { ...options, name: 'xterm-256color' });
    this.emulator = new Emulator(options, { answer: (data) => this.terminal.write(data) });
    this.#exited = new Promise((resolve) => this.terminal.onExit(resolve));
    this.terminal.onData((data) => {
      this.#outputAtMs = Date.now();
      this.#events.push([this.#seconds(), 'o', data]);
      this.emulator.write(data);
    });
  }

  get screen() {
    return this.emulator.screen({}).lines.join('\n').trimEnd();
  }

  #seconds(atMs = Date.now()) {
    return (atMs - this.#startMs) / 1000;
  }

  /** From now on the CLI is doing this. */
  is(activity, atMs = Date.now()) {
    if (activity !== this.#edges.at(-1)[1]) this.#edges.push([this.#seconds(atMs), activity]);
  }

  press(data, activity) {
    this.#events.push([this.#seconds(), 'i', data]);
    this.terminal.write(data);
    if (activity) this.is(activity);
  }

  hold() {
    return delay(HOLD_MS);
  }

  /** Waits for the end of start-up, which leaves the CLI at its prompt or at a dialog. */
  async started(activity = 'idle') {
    const isUp = () => this.emulator.screen({}).bracketedPaste && this.screen.split('\n').filter(Boolean).length > 4;
    await until('start-up', () => isUp() && Date.now() - this.#outputAtMs > STILL_MS, 120_000);
    this.is(activity, this.#outputAtMs);
    if (activity !== 'idle') return this.hold();
    for (const command of this.launch.opening ?? []) await this.#submit(command).then(() => this.hold());
  }

  async #submit(data, activity) {
    const before = this.screen;
    this.press(data);
    await until('the text to show', () => this.screen !== before);
    await delay(ENTER_AFTER_MS);
    this.press(keys.enter, activity);
  }

  prompt(text) {
    this.#failure = undefined;
    return this.#submit(this.cli.typing.prompt(text), 'working');
  }

  /** Waits until the CLI is waiting for its model. */
  async asked() {
    await until('a request to the model', () => this.#requests.length > 0);
  }

  /** Gives the model's next reply. If that leads to a new activity, it is labelled and held. */
  async reply(reply, activity) {
    await this.asked();
    if (activity === 'error' || activity === 'limit') this.#failure = reply;
    this.#requests.shift()(reply);
    if (!activity) return;
    this.is(activity);
    await this.hold();
  }

  /** Cuts the turn short while the model is thinking. */
  async interrupt() {
    await this.asked();
    await this.hold();
    this.#requests.length = 0;
    this.press(this.cli.typing.interrupt, 'idle');
    await this.hold();
  }

  recording() {
    const { cols: width, rows: height } = this.emulator.size;
    const env = { TERM: 'xterm-256color', TZ: 'UTC' };
    const header = { version: 2, width, height, timestamp: Math.round(this.#startMs / 1000), env };
    const end = this.#seconds();
    const lines = [header, ...this.#events, [end, 'm', 'end']].map((line) => `${JSON.stringify(line)}\n`);
    const labels = this.#edges.map(([from, activity], index) => [from, this.#edges[index + 1]?.[0] ?? end, activity]);
    return { cast: lines.join(''), labels };
  }

  async end() {
    process.kill(-this.terminal.pid, 'SIGKILL');
    await this.#exited;
    await this.model.close();
  }
}
