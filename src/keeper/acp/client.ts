import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import {
  client,
  type AgentCapabilities,
  type CreateElicitationResponse,
  type PromptRequest,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionNotification,
  type Stream,
} from '@agentclientprotocol/sdk';
import * as z from 'zod';
import { paragraphs } from '../../base/text';
import type { Reply } from '../../core/question/question';
import type { AcpCommand, AcpEvent, AcpFault, AcpSetup } from '../../core/session/acp';
import { Conversation, faultOf, greet, type Agent } from './conversation';
import { CANCELLED, chosen, needsNobody, readForm } from './requests';
import type { Updates } from './updates';

/** Gemini CLI goes on replaying a conversation after it has said that it is loaded. A pause this long is its end. */
const REPLAY_PAUSE_MS = 300;

const NO_LAST_WORD =
  'You stopped without a message. If the work is finished, say what you did. If it is not, carry on with it.';

const STOPS: Readonly<Record<string, string>> = {
  max_tokens: 'Its reply was cut off, since it was too long for the model.',
  max_turn_requests: 'It stopped at the most requests that it makes in one turn.',
  refusal: 'Its model refused to go on.',
  cancelled: 'It cancelled its own turn.',
};

const count = z.number().catch(0);
/** Not part of protocol 1, though most agents send it. Cached tokens are counted apart by some, and not by others. */
const usageSchema = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  totalTokens: count,
  thoughtTokens: count,
});

type Began = Extract<AcpEvent, { kind: 'began' }>;

interface Turn {
  /** Why Drover has cancelled it. */
  stopped?: 'interrupted' | AcpFault;
  /** The reasons for refusals. The protocol has no place for them, so they follow as a prompt. */
  readonly refusals: string[];
  /** A prompt is with the agent. */
  sent: boolean;
}

/** Drover's side of the protocol. It takes inputs one at a time, and sees each through with no engine. */
export class Client {
  /** What the agent is taking its time over, while that is not a turn. */
  opening: string | undefined = 'initialize';
  readonly #agent: Agent;
  readonly #asks = new Map<string, (reply?: Reply) => void>();
  readonly #turns: Turn[] = [];
  #can: AgentCapabilities = {};
  #conversation: Conversation | undefined;
  #permissions: AcpSetup['permissions'];
  #queue: Promise<void>;
  /** What the agent has yet to be told, before its next prompt. */
  #untold: string | undefined;
  /** Counts the updates before a conversation's first prompt here, which are its history and not news. */
  #replayed: number | undefined;
  #asked = 0;

  constructor(
    private readonly setup: AcpSetup,
    stream: Stream,
    private readonly updates: Updates,
    private readonly fail: (fault: AcpFault, missing?: boolean) => void,
  ) {
    this.#permissions = setup.permissions;
    this.#agent = client({ name: 'drover' })
      .onNotification('session/update', ({ params }) => this.#update(params))
      .onRequest('session/request_permission', ({ params, signal }) => this.#permission(params, signal))
      .onRequest('elicitation/create', ({ params, signal }) => this.#question(params, signal))
      .connect(stream).agent;
    this.#queue = this.#start();
    if (setup.prompt !== undefined) this.prompt({ kind: 'began', as: 'launch' }, setup.prompt);
  }

  get inTurn(): boolean {
    return this.#turns[0]?.sent ?? false;
  }

  /** The next word has to come from the agent's model. */
  get awaitsModel(): boolean {
    return this.inTurn && this.#asks.size === 0 && !this.updates.toolIsRunning;
  }

  take(command: AcpCommand, input: string): void {
    switch (command.kind) {
      case 'cancel':
        // To the engine, a turn whose plan waits for its verdict is not over.
        if (this.#turns.length === 0 && this.#permissions === 'plan' && command.because === undefined)
          return this.updates.emit({ kind: 'ended', interrupted: true, planning: false });
        return this.stop(command.because === undefined ? 'interrupted' : { text: command.because });
      case 'answer':
        if (!this.#asks.has(command.key)) return;
        if (command.reply.kind === 'deny') this.#turns[0]?.refusals.push(command.refusal);
        return this.#asks.get(command.key)?.(command.reply);
      case 'clear':
        return this.#enqueue(() => this.#open(undefined, input));
      case 'verdict':
        return this.prompt({ kind: 'began', as: 'verdict' }, command.text, command.approved);
      default:
        return this.prompt({ kind: 'began', as: command.kind, input }, command.text);
    }
  }

  prompt(began: Began, text: string, approvesPlan = false): void {
    const turn: Turn = { refusals: [], sent: false };
    this.#turns.push(turn);
    this.#enqueue(async () => {
      if (approvesPlan) await this.#leavePlanning();
      this.updates.emit(began);
      const isCommand = began.as === 'init' || began.as === 'compact' || (began.as === 'typed' && text.startsWith('/'));
      const fault = await this.#see(turn, text, isCommand).catch(faultOf);
      const { stopped = fault } = turn;
      this.#withdrawAsks();
      this.#turns.shift();
      this.updates.endCalls(stopped ? 'failed' : 'done');
      this.updates.emit({
        kind: 'ended',
        interrupted: stopped === 'interrupted',
        fault: stopped === 'interrupted' ? undefined : stopped,
        lastChunk: this.updates.lastChunk?.slice(0, 2000),
        planning: this.#permissions === 'plan' && !isCommand,
      });
    });
  }

  /** Cancels the turn. The agent may say `end_turn` even so, so the reason is kept here. */
  stop(why: NonNullable<Turn['stopped']>): void {
    const [turn] = this.#turns;
    if (!turn) return;
    turn.stopped ??= why;
    this.#cancel();
  }

  #enqueue(job: () => Promise<void>): void {
    this.#queue = this.#queue.then(job).catch((error: unknown) => this.#giveUp(error));
  }

  /** Never resolves, so that nothing more is taken from the queue. */
  #giveUp(error: unknown, missing = false): Promise<never> {
    const { text, login } = faultOf(error);
    const what = login ? 'wants a login' : missing ? 'could not resume its conversation' : 'could not start';
    this.fail({ text: `${this.setup.title} ${what}: ${text.replace(/\.?$/, '.')}`, login }, missing && !login);
    return new Promise(() => undefined);
  }

  async #start(): Promise<void> {
    try {
      this.#can = await greet(this.#agent);
      await this.#open(this.setup.resume);
    } catch (error) {
      await this.#giveUp(error, this.opening === 'session/load');
    }
  }

  async #open(resume?: string, input?: string): Promise<void> {
    const { setup, updates } = this;
    const resumed = resume !== undefined;
    this.opening = resumed ? 'session/load' : 'session/new';
    this.#replayed = 0;
    const old = this.#conversation;
    // It may hold servers of its own.
    if (old && this.#can.sessionCapabilities?.close)
      await this.#agent.request('session/close', { sessionId: old.id }).catch(() => undefined);
    this.#conversation = undefined;
    const conversation = await Conversation.open(this.#agent, this.#can, setup, resume);
    this.#conversation = conversation;
    this.opening = 'its settings';
    const mode = this.#permissions === 'plan' ? setup.planMode : setup.mode;
    if (mode !== undefined) await conversation.setMode(mode);
    if (setup.model !== undefined) await conversation.setModel(setup.model);
    for (let seen; resumed && seen !== this.#replayed; await sleep(REPLAY_PAUSE_MS)) seen = this.#replayed;
    this.opening = undefined;
    this.#untold = resumed ? undefined : setup.preface;
    const model = setup.model ?? conversation.model;
    if (model !== undefined) updates.emit({ kind: 'model', text: model });
    updates.emit({ kind: 'opened', conversation: conversation.id, resumed, input });
  }

  async #leavePlanning(): Promise<void> {
    if (this.#permissions !== 'plan') return;
    this.#permissions = 'edits';
    if (this.setup.mode !== undefined) await this.#conversation?.setMode(this.setup.mode);
  }

  /** Sends a prompt and any that have to follow it. Gives what went wrong, if anything did. */
  async #see(turn: Turn, first: string, isCommand: boolean): Promise<AcpFault | undefined> {
    const { updates } = this;
    // Agents take a prompt that starts with a slash for a command of their own.
    let text = isCommand ? first : paragraphs(this.#untold, first).replace(/^\s*\//, '\\/');
    if (!isCommand) this.#untold = turn.stopped ? text : undefined;
    for (let reminded = false; !turn.stopped; updates.emit({ kind: 'continued' })) {
      const { calls } = updates;
      const stopReason = await this.#send(turn, text);
      if (turn.stopped as Turn['stopped']) break;
      updates.endCalls(turn.refusals.length > 0 ? 'failed' : 'done');
      if (turn.refusals.length > 0) text = paragraphs(...turn.refusals.splice(0));
      else if (stopReason !== 'end_turn') return { text: STOPS[stopReason] ?? `It stopped with "${stopReason}".` };
      else if (updates.lastChunk !== undefined || isCommand) break;
      else if (reminded || updates.calls === calls)
        return {
          text: 'It ended its turn with no reply, as some agents do when their model refuses them.',
          unexplained: true,
        };
      // Its model may have had nothing to add, or may have failed after the last tool call.
      else [text, reminded] = [NO_LAST_WORD, true];
    }
    return undefined;
  }

  async #send(turn: Turn, text: string): Promise<string> {
    [turn.sent, this.#replayed, this.updates.lastChunk] = [true, undefined, undefined];
    const params: PromptRequest = { sessionId: this.#conversation?.id ?? '', prompt: [{ type: 'text', text }] };
    const request = this.#agent.request('session/prompt', params);
    // The SDK can hand over an answer before the updates that came ahead of it.
    const answer = await request.finally(() => setImmediate());
    const usage = usageSchema.safeParse((answer as { usage?: unknown }).usage).data;
    if (usage) {
      const output = usage.outputTokens + usage.thoughtTokens;
      this.updates.emit({ kind: 'tokens', input: Math.max(usage.inputTokens, usage.totalTokens - output), output });
    }
    return answer.stopReason;
  }

  #cancel(): void {
    if (!this.inTurn) return;
    void this.#agent.notify('session/cancel', { sessionId: this.#conversation?.id ?? '' });
    this.#withdrawAsks();
  }

  #withdrawAsks(): void {
    for (const settle of this.#asks.values()) settle();
  }

  #update({ sessionId, update }: SessionNotification): void {
    if (this.#conversation && sessionId !== this.#conversation.id) return;
    if (this.#replayed !== undefined && update.sessionUpdate !== 'usage_update') this.#replayed += 1;
    else this.updates.take(update);
    // It is trying another way, and has not heard why the first was refused.
    if (update.sessionUpdate === 'tool_call' && this.#turns[0]?.refusals.length) this.#cancel();
  }

  async #permission(
    { toolCall, options }: RequestPermissionRequest,
    signal: AbortSignal,
  ): Promise<RequestPermissionResponse> {
    await setImmediate();
    const call = this.updates.call(toolCall);
    const [turn] = this.#turns;
    if (turn?.stopped || turn?.refusals.length) {
      this.#cancel();
      return CANCELLED;
    }
    const answer = (allow: boolean) => {
      // Some agents say no more of a call until it is over, and some nothing of one that is refused.
      this.updates.call({ toolCallId: toolCall.toolCallId, status: allow ? 'in_progress' : 'failed' });
      return chosen(options, allow);
    };
    if (needsNobody(this.setup, this.#permissions, call)) return answer(true);
    if (this.#permissions === 'none') return answer(false);
    const reply = await this.#ask((key) => ({ kind: 'permission', key, call }), signal);
    if (reply?.kind === 'allow' && call.kind === 'switch_mode' && this.#permissions === 'plan')
      this.#permissions = 'edits';
    return reply ? answer(reply.kind === 'allow') : CANCELLED;
  }

  async #question(request: unknown, signal: AbortSignal): Promise<CreateElicitationResponse> {
    await setImmediate();
    const form = readForm(request);
    if (!form || this.#permissions === 'none' || this.#turns[0]?.stopped) return { action: 'decline' };
    const reply = await this.#ask((key) => ({ kind: 'question', key, parts: form.parts }), signal);
    return reply?.kind === 'choices' ? form.filled(reply.choices) : { action: reply ? 'decline' : 'cancel' };
  }

  /** Waits for an answer from any engine. There is none if the request is withdrawn. */
  #ask(asking: (key: string) => AcpEvent, withdrawn: AbortSignal): Promise<Reply | undefined> {
    const key = `ask-${++this.#asked}`;
    return new Promise((resolve) => {
      const settle = (reply?: Reply) => {
        if (this.#asks.delete(key)) this.updates.emit({ kind: 'settled', key });
        resolve(reply);
      };
      this.#asks.set(key, settle);
      withdrawn.addEventListener('abort', () => settle());
      this.updates.emit(asking(key));
    });
  }
}
