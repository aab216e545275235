export interface Clock {
  /** The wall clock, in milliseconds. */
  now(): number;
  /** Returns a function that cancels the timer. */
  setTimer(delayMs: number, ring: () => void): () => void;
}

export interface WebhookRequest {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

export interface HttpRequest extends Partial<WebhookRequest> {
  readonly method: 'GET' | 'POST' | 'PUT';
  readonly url: string;
}

/** The machine that the engine runs on. A fault here is logged and never stops a task. */
export interface System {
  /** Keeps the machine from sleeping until `signal` aborts or this process ends. */
  keepAwake(signal: AbortSignal): void;
  /** Tries that for a moment. Returns why it does not work, if it does not. */
  whyNotAwake(): Promise<string | undefined>;
  freeBytes(folder: string): Promise<number>;
  /** Posts, with retries and a time limit. Says whether it was delivered. */
  post(request: WebhookRequest, signal: AbortSignal): Promise<boolean>;
  /** Makes one try, with a time limit, and gives the status. It rejects with the cause if there is no answer. */
  request(request: HttpRequest, signal: AbortSignal): Promise<number>;
  /** The lines of a response, as they come. It rejects if that is refused, breaks off or falls silent. */
  readLines(url: string, signal: AbortSignal): AsyncIterable<string>;
}
