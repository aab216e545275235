// All that needs the MCP SDK in the engine's or the command's process. It is a bundle of its own, read on demand.
export { callMcpTool } from './client/call-tool';
export { serveTools } from './server/serve';
