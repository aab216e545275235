import type { Place } from '../../engine/ports/executor';

/** The SDK is slow to load, and few tasks need it. */
export const callMcpTool: Place['callMcpTool'] = async (...call) => (await import('../sdk')).callMcpTool(...call);
