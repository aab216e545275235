import type { Environment } from '../../base/environment';
import type { McpServer } from '../../core/task/spec';

export interface McpCall {
  readonly server: McpServer;
  readonly tool: string;
  readonly args: Readonly<Record<string, unknown>>;
  readonly cwd: string;
  readonly env: Environment;
  /** The user's answer, when this call asked for input before. */
  readonly answer?: string;
}

/** Connects, calls one tool and disconnects. A fault is a result with `ok: false`; only an abort rejects. */
export type CallMcpTool = (call: McpCall, signal: AbortSignal) => Promise<{ ok: boolean; output: string }>;
