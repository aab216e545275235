/** What a CLI sent to its model, in terms common to all CLIs. */
export interface ModelRequest {
  cli: string;
  model: string;
  /** The latest text from the user, less what the CLI wraps around it. */
  prompt: string;
  /** Every prompt in the conversation, oldest first. */
  prompts: string[];
  /** The results of the tool calls since the latest prompt: a command's output, an answer, a refusal. */
  results: string[];
  /** All the text of the conversation, from both sides. */
  history: string;
  system: string;
  /** A turn of a conversation, a request for a summary (reply with `text`), or a one-shot (reply with `json`). */
  kind: 'turn' | 'compact' | 'once';
  /** As it came. */
  body: unknown;
}

/** Text alone ends the turn. Otherwise give one of the other fields, with or without text before it. */
export interface ModelReply {
  text?: string;
  /** The path may be relative to the agent's folder. */
  write?: { path: string; content: string };
  shell?: string;
  /** A shell command that is left running. */
  background?: string;
  ask?: { question: string; options: string[]; multiple?: boolean }[];
  /** Needs `permissions: plan`. */
  plan?: string;
  /** A tool by the CLI's own name for it. */
  tool?: { name: string; input: unknown };
  json?: unknown;
  /** The CLI is told not to retry, where it can be, unless `retry` is set. */
  error?: { status: number; message: string; retry?: boolean };
  /** With `extraUsageOff`, Claude Code words it as a spend limit. */
  limit?: { resetsAtMs: number; extraUsageOff?: boolean };
  /** Tokens. The default is 100 in and 10 out. */
  usage?: { input: number; output: number };
}

/** A string is a reply of text. While a promise is pending, the agent is working. */
export type Scripted = ModelReply | string | Promise<ModelReply | string>;
export type Script = (request: ModelRequest) => Scripted;

/** Gives one reply for each tool call of a turn, and repeats the last: `turn({ shell: 'ls' }, 'Done.')`. */
export const turn =
  (...replies: (Scripted | Script)[]): Script =>
  (request) => {
    const reply = replies[Math.min(request.results.length, replies.length - 1)];
    return typeof reply === 'function' ? reply(request) : reply;
  };

/** A reply that is held until `release(reply)`. */
export function held() {
  let release: (reply?: ModelReply | string) => void;
  const reply = new Promise<ModelReply | string>((resolve) => (release = (value = 'Done.') => resolve(value)));
  return { reply, release };
}
