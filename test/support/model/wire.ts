import type { ModelReply, ModelRequest } from './script';

export interface HttpReply {
  status?: number;
  headers?: Record<string, string>;
  /** Either a JSON body, or server-sent events. An event with a `type` is sent under that name. */
  json?: unknown;
  events?: (object | string)[];
}

/** One CLI's way of talking to its model. */
export interface Wire {
  serves(path: string): boolean;
  /** The answer to a call that no script should see, such as one for a title. */
  aside(body, path: string): HttpReply | undefined;
  read(body, path: string): Omit<ModelRequest, 'cli' | 'body'>;
  write(reply: ModelReply & Required<Pick<ModelReply, 'usage'>>, request: ModelRequest, path: string): HttpReply;
}

/** All that the tests need to know of one CLI. */
export interface PinnedCli {
  wire: Wire;
  /** Writes its settings under `home`, and returns the variables that point it at `url` and nowhere else. */
  prepare(setup: Setup): Record<string, string>;
}

export interface Setup {
  home: string;
  url: string;
  /** Folders for which it shows no trust dialog. */
  trust: string[];
  /** If false, the user's settings turn hooks off. */
  hooks: boolean;
  /** `Sessions.hookCommand`. Codex runs only hooks that the user has trusted, so without this its hooks are off. */
  hookCommand?: string;
  /** A made-up login in place of a made-up key, where that changes how limits are worded. */
  subscription: boolean;
}
