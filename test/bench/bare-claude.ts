import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { spawn } from 'node-pty';
import { until } from '../support/until';

/**
 * The baseline: the pinned Claude Code in a bare node-pty, with hooks that go straight to a listener in this process.
 * Nothing is emulated, logged or stored.
 */
export async function bareClaude({ cwd, env }, args = []) {
  const hooks = new EventEmitter();
  const server = createServer(async (request, response) => {
    const body = await json(request);
    hooks.emit(body.hook_event_name, performance.now(), body, response);
    if (body.hook_event_name !== 'PermissionRequest') response.end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const http = [{ hooks: [{ type: 'http', url }] }];
  const command = [{ hooks: [{ type: 'command', command: `curl -s --data-binary @- ${url}` }] }];
  const settings = JSON.stringify({ hooks: { Stop: http, PermissionRequest: http, SessionStart: command } });

  const started = once(hooks, 'SessionStart');
  const flags = ['--permission-mode=acceptEdits', `--settings=${settings}`, ...args];
  const pty = spawn('claude', flags, { cwd, env: { ...env, TERM: 'xterm-256color' }, cols: 120, rows: 40 });
  const exited = new Promise((resolve) => pty.onExit(resolve));
  const claude = {
    outputAt: 0,
    resting: false,
    hook: (name) => once(hooks, name),
    /** Resolves when the title next goes from working to resting. */
    nextRest: () => once(hooks, 'rest'),
    ready: () => started.then(() => until('its prompt', () => claude.resting)),
    type: (text) => pty.write(`\x1b[200~${text}\x1b[201~\r`),
    async close() {
      pty.kill();
      await exited;
      server.close().closeAllConnections();
    },
  };
  pty.onData((data) => {
    claude.outputAt = performance.now();
    for (const [, mark] of data.matchAll(/\]0;(.)/gu)) {
      if (mark === '✳' && !claude.resting) hooks.emit('rest');
      claude.resting = mark === '✳';
    }
  });
  return claude;
}
