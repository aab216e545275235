import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';

/** A connection to one server, for one call. */
export interface Link {
  readonly transport: Transport;
  /** An error's message, with what else is known: the server's stderr, or the HTTP status. */
  explain(error: unknown): string;
  /** Resolves once the server's process or HTTP session has ended. */
  close(): Promise<void>;
}
