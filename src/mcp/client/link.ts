import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';

/** The way to one server, for one call. */
export interface Link {
  readonly transport: Transport;
  /** Rejects when no reply can come any more, in cases where the SDK would go on waiting. */
  readonly broken: Promise<never>;
  /** A fault's cause, with what the link knows of it. */
  explain(error: unknown): string;
  /** Resolves once nothing of the link is left. */
  close(): Promise<void>;
}

export function breakable(): { broken: Promise<never>; breakOff: (cause: string) => void } {
  let reject: (error: Error) => void;
  const broken = new Promise<never>((_resolve, rejectBroken) => (reject = rejectBroken));
  // A link may break when nobody is waiting on it any more.
  broken.catch(() => undefined);
  return { broken, breakOff: (cause) => reject(new Error(cause)) };
}
