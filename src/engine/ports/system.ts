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

/** The machine that the engine runs on. A fault here is logged and never stops a task. */
export interface System {
  /** Keeps the machine from sleeping until `signal` aborts or this process ends. */
  keepAwake(signal: AbortSignal): void;
  /** Posts, with retries and a time limit. Says whether it was delivered. */
  post(request: WebhookRequest, signal: AbortSignal): Promise<boolean>;
}
