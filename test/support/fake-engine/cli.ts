import { join } from 'node:path';
import type { Reading } from '../../../src/core/session/reading';
import type { ModelReply } from '../model/script';
import { runCommand } from './shell';

/** The scripts of the real CLIs' model work here too, with these fields added. */
interface FakeReply extends ModelReply {
  /** A second, unless given. */
  takesMs?: number;
  /** Shows this and falls silent, so that no rule knows what it is doing. */
  screen?: string;
}

const START_MS = 500;
const CLEAR_MS = 200;
/** As Claude Code does with a subscription. */
const WAKE_AFTER_RESET_MS = 40_000;
const USD_A_TOKEN = { input: 3e-6, output: 15e-6 };
const CHARS_A_CONTEXT = 400_000;

const partOf = ({ question, options, multiple = false }) => ({
  text: question,
  options: options.map((label) => ({ label })),
  multiple,
  freeText: true,
});

/** An agent CLI in a fake process. It asks the scripted model what to do, and keeps the `Reading` that results. */
export class FakeCli {
  reading: Reading = {
    activity: 'starting',
    evidence: 'it is starting',
    screenOnly: false,
    turns: 0,
    interrupted: false,
    asks: [],
    conversationMissing: false,
    usage: { inputTokens: 0, outputTokens: 0 },
  };
  notes = [];
  /** The ids of the inputs that have been typed, and of those that have been confirmed. */
  typed = new Set();
  taken = new Set();
  listeners = new Set<() => void>();
  screen = { text: '', outputAtMs: 0 };
  /** Takes the reply to what it is asking. */
  onReply;
  /** Gives entries for the conversation, while an engine follows it. It gives none by itself. */
  say;
  /** Answers and interrupts do not reach it. */
  frozen = false;

  #conversation;
  /** Replaced to abandon the turn in hand. */
  #turn;
  #shells = 0;
  #draft = '';

  /** `launch` is the engine's request with the agent's `name` and `can`. The rest is shared by all agents. */
  constructor(
    readonly process,
    readonly launch,
    private readonly shared: { model; commands; conversations; subscription?: boolean; dialog?: string[] },
  ) {
    process.onKeys = (data) => this.#keys(data);
    process.whenEnded(() => this.update({ activity: 'exited', exit: process.exit, beforeExit: this.reading.activity }));
  }

  async run() {
    const { resume, prompt } = this.launch;
    const { conversations, dialog } = this.shared;
    await this.process.after(START_MS);
    if (dialog)
      await this.#ask('dialog', {
        text: 'Trust this folder?',
        parts: [partOf({ question: 'Trust?', options: dialog })],
      });
    this.#conversation = conversations.get(resume);
    if (resume !== undefined && !this.#conversation) {
      this.update({ conversationMissing: true });
      this.process.end({ cause: 'exited', code: 1 });
    } else if (prompt === undefined) this.update({ activity: 'idle', conversation: resume });
    else await this.#prompt(prompt);
  }

  update(news, ...notes) {
    if (this.reading.exit) return;
    const evidence = news.activity ? `it is ${news.activity}` : this.reading.evidence;
    this.reading = { ...this.reading, evidence, ...news };
    if (news.taken) this.taken.add(news.taken);
    const { request, clock } = this.process;
    for (const note of notes) this.notes.push({ ...note, id: `${request.id}-${this.notes.length}`, atMs: clock.now() });
    for (const listener of [...this.listeners]) listener();
  }

  async input({ id, kind, text = '/init' }) {
    this.typed.add(id);
    if (kind === 'prompt' || kind === 'init') return this.#prompt(text, { taken: id });
    if (kind === 'compact') {
      this.update({ activity: 'working' });
      this.#conversation.said = [(await this.#askModel('compact', [])).text];
    } else {
      await this.process.after(CLEAR_MS);
      this.#conversation = undefined;
    }
    this.update({ activity: 'idle', taken: id, conversation: this.#conversation?.id, contextPercent: 0 });
  }

  interrupt() {
    if (this.reading.activity !== 'working') return;
    this.#turn = undefined;
    this.update({ activity: 'idle', interrupted: true });
  }

  #keys(data) {
    this.#draft += data;
    this.update({ userInputAtMs: this.process.clock.now() });
    if (!this.#draft.endsWith('\r')) return;
    const text = this.#draft.trim();
    this.#draft = '';
    this.update({}, { kind: 'prompt', text, detail: text });
    void this.#prompt(text);
  }

  #prompt(text, news = {}) {
    const conversation = (this.#conversation ??= { id: crypto.randomUUID(), prompts: [], said: [] });
    this.shared.conversations.set(conversation.id, conversation);
    conversation.prompts.push(text);
    conversation.said.push(text);
    return this.#work({ ...news, turns: this.reading.turns + 1, conversation: conversation.id });
  }

  async #work(news = {}) {
    const results = (this.#turn = []);
    const over = { interrupted: false, message: undefined, trouble: undefined, background: undefined };
    this.update({ activity: 'working', ...over, ...news });
    for (;;) {
      const reply = await this.#askModel('turn', results);
      if (this.#turn !== results) return;
      if (reply.limit || reply.error) return this.#fail(reply);
      this.#spend(reply);
      const result = await this.#useTool(reply);
      if (this.#turn !== results) return;
      this.#conversation.said.push(result ?? reply.text);
      if (result === undefined) return this.#rest(reply);
      results.push(result);
    }
  }

  async #askModel(kind, results): Promise<FakeReply> {
    const { name, options, guidance = '' } = this.launch;
    const { prompts, said } = this.#conversation;
    const conversation = {
      prompt: prompts.at(-1),
      prompts: [...prompts],
      results: [...results],
      history: said.join('\n'),
    };
    const reply = await this.shared.model.ask({
      kind,
      cli: name,
      model: options.model ?? '',
      system: guidance,
      ...conversation,
    });
    await this.process.after(reply.takesMs ?? 1000);
    return reply;
  }

  #spend({ usage: { input, output } = { input: 100, output: 10 } }) {
    const { can } = this.launch;
    if (!can.countTokens) return;
    const inputTokens = this.reading.usage.inputTokens + input;
    const outputTokens = this.reading.usage.outputTokens + output;
    const costUsd = inputTokens * USD_A_TOKEN.input + outputTokens * USD_A_TOKEN.output;
    const usage = { inputTokens, outputTokens, ...(can.reportCost && { costUsd, costBasis: 'reported' }) };
    this.update({ usage, contextPercent: Math.ceil((100 * this.#conversation.said.join().length) / CHARS_A_CONTEXT) });
  }

  /** Gives what the model is told of it, or nothing if the reply uses no tool. */
  async #useTool({ write, shell, background, ask, plan }: FakeReply) {
    const { process, shared } = this;
    const { cwd, options, allowCommands } = this.launch;
    if (write) {
      process.files.put(cwd, { [write.path]: write.content });
      this.update({ lastEdited: join(cwd, write.path) }, { kind: 'tool', text: `Write ${write.path}` });
      return `Wrote ${write.path}`;
    }
    if (ask) {
      const { choices, message } = await this.#ask('question', { text: ask[0].question, parts: ask.map(partOf) });
      return message ?? choices.map(({ labels, text }) => text ?? labels.join(', ')).join('\n');
    }
    if (plan) {
      const { message } = await this.#ask('plan', {
        text: 'Approve this plan?',
        detail: { format: 'markdown', text: plan },
      });
      return message ?? 'The plan is approved.';
    }
    const command = shell ?? background;
    if (command === undefined) return undefined;
    if (!options.allowTools.includes('Bash') && !allowCommands.includes(command)) {
      const request = { detail: { format: 'command', text: command }, tool: { name: 'shell', subject: command } };
      const { kind, message } = await this.#ask('permission', { text: `Run ${command}?`, ...request });
      if (kind === 'deny') return message;
    }
    this.update({}, { kind: 'tool', text: `Run ${command}` });
    const running = runCommand(shared.commands, command, process);
    if (shell) return (await running).output;
    this.#shells++;
    void running.then(() => {
      this.#shells--;
      if (this.reading.activity === 'background') this.#rest({ text: this.reading.message });
    });
    return 'It is running.';
  }

  async #ask(kind, ask) {
    const replied = new Promise((resolve) => (this.onReply = resolve));
    this.update({ activity: kind, asks: [{ key: crypto.randomUUID(), kind, parts: [], ...ask }] });
    const reply = await replied;
    this.update({ activity: kind === 'dialog' ? 'starting' : 'working', asks: [] });
    return reply;
  }

  #rest({ text: message, screen }: FakeReply) {
    this.screen = { text: screen ?? message, outputAtMs: this.process.clock.now() };
    this.process.output += `${this.screen.text}\n`;
    const background = this.#shells > 0 ? { shells: this.#shells, agents: 0 } : undefined;
    this.update({ activity: screen ? 'unknown' : background ? 'background' : 'idle', message, background });
  }

  async #fail({ limit, error }: FakeReply) {
    if (error) {
      const kind = error.status === 401 ? 'login' : /credit/.test(error.message) ? 'credit' : 'api';
      return this.update({ activity: 'error', trouble: { kind, text: error.message } });
    }
    const { subscription: resumesItself = false } = this.shared;
    const turn = this.#turn;
    this.update({ activity: 'limit', trouble: { kind: 'limit', text: 'Limit reached', resumesItself, ...limit } });
    if (!resumesItself) return;
    await this.process.after(limit.resetsAtMs + WAKE_AFTER_RESET_MS - this.process.clock.now());
    if (this.#turn === turn) await this.#work();
  }
}
