interface VsCodeApi {
  postMessage(message: unknown): void;
  getState(): unknown;
  setState(state: unknown): void;
}

declare function acquireVsCodeApi(): VsCodeApi;

/** A page's connection to the extension. */
export interface Editor<Incoming, Outgoing, State> {
  post(message: Outgoing): void;
  /** Returns the function that stops listening. */
  listen(listener: (message: Incoming) => void): () => void;
  /** Nothing is sent to a page until it has said this. */
  ready(): void;
  readonly state: State;
  /** Keeps a change for when the page is next built, after being hidden or after a reload. */
  remember(change: Partial<State>): void;
}

export function connect<Incoming, Outgoing, State extends object>(initial: State): Editor<Incoming, Outgoing, State> {
  const vscode = acquireVsCodeApi();
  const state = { ...initial, ...(vscode.getState() as Partial<State> | undefined) };
  vscode.setState(state);
  return {
    state,
    post: (message) => vscode.postMessage(message),
    ready: () => vscode.postMessage({ type: 'ready' }),
    remember: (change) => vscode.setState(Object.assign(state, change)),
    listen(listener) {
      const receive = (event: MessageEvent<Incoming>) => listener(event.data);
      window.addEventListener('message', receive);
      return () => window.removeEventListener('message', receive);
    },
  };
}
