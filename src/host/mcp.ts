import type * as Sdk from '../mcp/sdk';

/** The SDK is slow to load, and only `drover mcp` needs its server. */
export const serveTools: typeof Sdk.serveTools = async (...call) => (await import('../mcp/sdk')).serveTools(...call);
