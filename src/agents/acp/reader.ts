// Folds an ACP session's journal into a reading, notes and the entries of its conversation. It has no clock and does no I/O.
import * as z from 'zod';
import { oneLine, paragraphs } from '../../base/text';
import type { AgentEntry } from '../../core/conversation/entries';
import { inputRequest } from '../../core/question/need-input';
import type { Ask } from '../../core/question/question';
import {
  callText,
  changesFiles,
  faultText,
  RETRY_LIMIT_MS,
  type AcpCall,
  type AcpEvent,
  type AcpFault,
  type AcpTurnEnd,
} from '../../core/session/acp';
import { describeExit } from '../../core/session/exit';
import { readingSchema, type Reading, type Trouble } from '../../core/session/reading';
import type { JournalEntry } from '../../core/session/terminal';
import type { Stored } from '../../core/stored';
import { noUsage } from '../../core/task/usage';
import type { Update } from '../../engine/ports/agents';
import { commandAsk, permissionAsk, planAsk, questionAsk, type Asking } from '../asks';
import { troubleOf } from '../trouble';
import type { AcpRules } from './rules';

/** An open message is kept in the bookmark, so a longer one goes on as another. */
const MAX_MESSAGE = 200_000;
const REMEMBERED_IDS = 50;

export const memorySchema = z.object({
  reading: readingSchema,
  /** The agent's id for the conversation, which is not worth resuming until the agent has said something in it. */
  opened: z.string().optional(),
  /** The inputs that the keeper has, and the tool calls that have their note. */
  inputs: z.array(z.string()),
  noted: z.array(z.string()),
  /** The message that is being streamed. */
  open: z.object({ id: z.string(), kind: z.enum(['reply', 'thought']), text: z.string() }).optional(),
  /** The latest reply of this turn, and the turn's input if it is taken only at its end. */
  reply: z.string().optional(),
  compacting: z.string().optional(),
  /** While it is retrying: a refusal that it should not be left to wait out. */
  longWait: z.object({ id: z.string(), text: z.string() }).optional(),
  /** The conversation's running totals of tokens, as last reported. */
  totals: z.object({ input: z.number(), output: z.number() }),
});
export type Memory = Stored<typeof memorySchema>;

const NO_TOTALS = { input: 0, output: 0 };

const fresh: Memory = {
  reading: {
    ...{ activity: 'starting', evidence: 'it has not opened a conversation yet', screenOnly: false },
    ...{ turns: 0, interrupted: false, asks: [], conversationMissing: false, usage: noUsage },
  },
  inputs: [],
  noted: [],
  totals: NO_TOTALS,
};

/** What is kept of a launch for whichever engine follows it. */
export const originSchema = z.object({
  cwd: z.string(),
  zone: z.string().optional(),
  conversationUsd: z.number().optional(),
});
type Origin = Stored<typeof originSchema>;

const remembered = (ids: readonly string[], id: string): string[] => [...ids, id].slice(-REMEMBERED_IDS);

/** A running total that has fallen has started again. */
const growth = (before: number, now: number): number => (now >= before ? now - before : now);

export class Reader {
  #notes: Update['notes'][number][] = [];
  #entries = new Map<string, AgentEntry>();

  constructor(
    private readonly rules: AcpRules,
    private readonly origin: Origin,
    private readonly launchedWith: string | undefined,
    public memory = fresh,
  ) {}

  /** What has come since the last call. */
  drain(): { notes: Update['notes']; entries: AgentEntry[] } {
    const news = { notes: this.#notes, entries: [...this.#entries.values()] };
    [this.#notes, this.#entries] = [[], new Map<string, AgentEntry>()];
    return news;
  }

  entry(entry: JournalEntry): void {
    const { reading, inputs } = this.memory;
    if (entry.type === 'acp') this.#event(entry.event, String(entry.seq), entry.atMs);
    else if (entry.type === 'input') this.#remember({ inputs: remembered(inputs, entry.id) });
    else if (entry.type === 'exit') {
      const { exit } = entry;
      this.#read({ activity: 'exited', evidence: `it ${describeExit(exit)}`, exit, beforeExit: reading.activity });
    }
  }

  #remember(change: Partial<Memory>): void {
    this.memory = { ...this.memory, ...change };
  }

  #read(change: Partial<Reading>): void {
    this.#remember({ reading: { ...this.memory.reading, ...change } });
  }

  #give(entry: AgentEntry): void {
    this.#entries.set(entry.id, { ...entry, atMs: this.#entries.get(entry.id)?.atMs ?? entry.atMs });
  }

  #event(event: AcpEvent, id: string, atMs: number): void {
    const { reading } = this.memory;
    if (!['reply', 'thought', 'context', 'tool'].includes(event.kind)) this.#remember({ open: undefined });
    switch (event.kind) {
      case 'opened':
        return this.#opened(event);
      case 'began':
        return this.#began(event, id, atMs);
      case 'continued':
        return this.#remember({ reply: undefined });
      case 'reply':
      case 'thought':
        return this.#text(event.kind, event.text, id, atMs);
      case 'tool':
        return this.#tool(event.call, atMs);
      case 'todos':
        return this.#give({ kind: 'todos', id, atMs, todos: event.todos });
      case 'notice':
        return this.#give({ kind: 'notice', id, atMs, text: event.text });
      case 'retrying':
        return this.#retrying(event.text, id, atMs);
      case 'model':
        return this.#read({ usage: { ...reading.usage, model: event.text } });
      case 'context':
        return this.#context(event);
      case 'tokens':
        return this.#tokens(event);
      case 'permission':
        this.#tool(event.call, atMs, true);
        return this.#asking([...reading.asks, { ...this.#askAbout(event.call), key: event.key }]);
      case 'question':
        return this.#asking([...reading.asks, { ...questionAsk(event.parts), key: event.key }]);
      case 'settled':
        return this.#asking(reading.asks.filter(({ key }) => key !== event.key));
      case 'ended':
        return this.#ended(event, id, atMs);
      case 'failed':
        if (event.missing) return this.#read({ conversationMissing: true });
        this.#give({ kind: 'notice', id, atMs, text: faultText(event.fault) });
        this.#read({ taken: reading.taken ?? this.launchedWith });
        return this.#stopped(this.#troubleIn(event.fault, atMs));
    }
  }

  #opened({ conversation, resumed, input }: Extract<AcpEvent, { kind: 'opened' }>): void {
    this.#remember({ opened: conversation, ...(!resumed && { totals: NO_TOTALS }) });
    const { conversationUsd = this.origin.conversationUsd } = this.memory.reading;
    this.#read(resumed ? { conversation, conversationUsd } : { conversation: undefined, conversationUsd: undefined });
    // The prompt that it was launched with follows at once.
    if (input === undefined && this.launchedWith !== undefined) return;
    const cleared = input !== undefined && { taken: input, message: undefined, contextPercent: undefined };
    this.#read({
      activity: 'idle',
      evidence: 'it has opened a conversation',
      asks: [],
      trouble: undefined,
      ...cleared,
    });
  }

  #began(event: Extract<AcpEvent, { kind: 'began' }>, id: string, atMs: number): void {
    const { turns, taken } = this.memory.reading;
    this.#remember({ reply: undefined, compacting: event.as === 'compact' ? event.input : undefined });
    this.#read({ trouble: undefined });
    this.#asking([]);
    if (event.as === 'compact') return;
    const input = event.as === 'launch' ? this.launchedWith : 'input' in event ? event.input : taken;
    this.#read({
      taken: input,
      turns: turns + (event.as === 'verdict' ? 0 : 1),
      interrupted: false,
      message: undefined,
    });
    if (event.as !== 'typed') return;
    this.#read({ userInputAtMs: atMs });
    this.#notes.push({ kind: 'prompt', id, atMs, text: event.text, detail: event.text });
    this.#give({ kind: 'prompt', id, atMs, text: event.text });
  }

  #retrying(text: string, id: string, atMs: number): void {
    const trouble = troubleOf({ text }, atMs, this.origin.zone);
    const isLong =
      trouble.kind === 'limit' ? (trouble.resetsAtMs ?? 0) > atMs + RETRY_LIMIT_MS : trouble.kind === 'credit';
    this.#remember({ longWait: isLong ? { id, text } : undefined });
    if (this.memory.reading.asks.length === 0)
      this.#read({ activity: 'retrying', evidence: `its log says: ${oneLine(text, 200)}` });
  }

  /** The agent has got somewhere. */
  #progress(): void {
    const { opened, reading } = this.memory;
    this.#read({ conversation: opened });
    if (reading.activity === 'retrying') this.#asking(reading.asks);
  }

  #text(kind: 'reply' | 'thought', text: string, id: string, atMs: number): void {
    const before = this.memory.open;
    const goesOn = before?.kind === kind && before.text.length < MAX_MESSAGE;
    const open = goesOn ? { ...before, text: before.text + text } : { id, kind, text };
    const said = open.text.trim() !== '';
    this.#remember({ open, ...(kind === 'reply' && said && { reply: open.text }) });
    if (said) this.#give({ ...open, atMs });
    this.#progress();
  }

  #tool(call: AcpCall, atMs: number, asks = false): void {
    const { id, status, command, input, output, edits, paths } = call;
    const { noted, reading } = this.memory;
    const text = callText(call, this.origin.cwd);
    const runs = status === 'pending' || status === 'running';
    const whole = command ?? (edits.length > 0 ? undefined : input);
    // An empty one takes the place of what the call had before its command was known.
    const shownInput = whole === undefined || text.endsWith(whole) ? '' : whole;
    this.#give({ kind: 'tool', id, atMs, text, status: runs ? 'running' : status, input: shownInput, output, edits });
    // A later word on an earlier call can come in the middle of a message.
    if (!noted.includes(id)) this.#remember({ open: undefined });
    // Until it runs, a call may have no more than a tool's name.
    if ((status !== 'pending' || asks) && !noted.includes(id)) {
      this.#notes.push({ kind: 'tool', id, atMs, text });
      this.#remember({ noted: remembered(noted, id) });
      this.#read({ doing: text, lastEdited: (changesFiles(call) ? paths[0] : undefined) ?? reading.lastEdited });
    }
    this.#progress();
  }

  #askAbout(call: AcpCall): Asking {
    const { kind, title, command, paths, edits, input, output } = call;
    if (kind === 'switch_mode') return planAsk({ format: 'markdown', text: output ?? input ?? title });
    if (kind === 'execute') return commandAsk('Run this command?', command ?? title, command !== undefined);
    const text = `${callText(call, this.origin.cwd)}?`;
    const diff = edits.map((edit) => edit.diff).join('\n');
    const words = paragraphs(output, input);
    const detail = diff
      ? ({ format: 'diff', text: diff } as const)
      : words
        ? ({ format: 'text', text: words } as const)
        : undefined;
    const [file] = paths;
    if (!changesFiles(call)) return permissionAsk(text, { detail, tool: { name: title || kind, subject: input } });
    const tool = { name: 'edit', subject: paths.length === 1 ? file : undefined };
    return permissionAsk(text, { detail, tool, location: file ? { file, line: edits[0]?.line } : undefined });
  }

  #asking(asks: readonly Ask[]): void {
    const [first] = asks;
    const evidence = first
      ? `it has asked for ${first.kind === 'question' ? 'an answer' : 'approval'}`
      : 'it has a prompt to answer';
    this.#read({ asks, activity: first?.kind ?? 'working', evidence });
  }

  #context({ percent, costUsd }: Extract<AcpEvent, { kind: 'context' }>): void {
    const { reading } = this.memory;
    if (percent !== undefined) this.#read({ contextPercent: percent });
    if (costUsd === undefined) return;
    this.#read({ conversationUsd: costUsd });
    // What it reports as it loads a conversation was spent by an earlier session.
    const spent =
      reading.turns === 0 && reading.activity !== 'working' ? 0 : growth(reading.conversationUsd ?? 0, costUsd);
    this.#read({ usage: { ...reading.usage, costUsd: (reading.usage.costUsd ?? 0) + spent, costBasis: 'reported' } });
  }

  #tokens({ input, output }: Extract<AcpEvent, { kind: 'tokens' }>): void {
    const { reading, totals } = this.memory;
    const before = this.rules.totalsTokens ? totals : NO_TOTALS;
    const inputTokens = reading.usage.inputTokens + growth(before.input, input);
    const outputTokens = reading.usage.outputTokens + growth(before.output, output);
    this.#remember({ totals: { input, output } });
    this.#read({ usage: { ...reading.usage, inputTokens, outputTokens } });
  }

  #ended({ interrupted, fault, lastChunk = '', planning }: AcpTurnEnd, id: string, atMs: number): void {
    const { reply = '', compacting } = this.memory;
    const message = reply.trim() || undefined;
    this.#read({
      doing: undefined,
      asks: [],
      ...(compacting === undefined ? { interrupted, message } : { taken: compacting }),
    });
    if (fault) {
      this.#give({ kind: 'notice', id, atMs, text: faultText(fault) });
      return this.#stopped(this.#troubleIn(fault, atMs));
    }
    const complaint = interrupted ? undefined : this.rules.errorIn?.(reply, lastChunk);
    if (complaint) return this.#stopped(troubleOf(complaint, atMs, this.origin.zone));
    if (planning && !interrupted && message && !inputRequest(message))
      return this.#asking([{ ...planAsk({ format: 'markdown', text: message }), key: `plan-${id}` }]);
    this.#read({
      activity: 'idle',
      evidence: interrupted ? 'its turn was cancelled' : 'it ended its turn with a reply',
    });
  }

  /** Where its own words give no cause, the last line of its stderr may. */
  #troubleIn(fault: AcpFault, atMs: number): Trouble {
    const { text, login, stderr = '' } = fault;
    const worded = troubleOf({ text, kind: login ? 'login' : undefined }, atMs, this.origin.zone);
    const logged = troubleOf({ text: stderr.split('\n').slice(-3).join('\n') }, atMs, this.origin.zone);
    // A limit's text is shown in one line wherever its tasks wait.
    if (worded.kind === 'limit') return worded;
    return { ...(worded.kind === 'api' && fault.unexplained ? logged : worded), text: faultText(fault) };
  }

  #stopped(trouble: Trouble): void {
    const evidence = `it reported: ${oneLine(trouble.text, 200)}`;
    this.#read({
      activity: trouble.kind === 'limit' ? 'limit' : 'error',
      evidence,
      trouble,
      asks: [],
      message: undefined,
    });
  }
}
