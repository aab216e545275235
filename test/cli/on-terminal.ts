import xterm from '@xterm/headless';
import * as pty from 'node-pty';
import { until } from '../support/until';

const running = new Set();

/** The command in a real pseudo-terminal, with its screen. */
export function onTerminal({ command, repo, env }, args, size = { cols: 60, rows: 20 }) {
  const screen = new xterm.Terminal({ ...size, allowProposedApi: true });
  const child = pty.spawn(command, args, { ...size, cwd: repo, env, name: 'xterm-256color' });
  const self = { child, raw: '' };
  running.add(child);
  child.onData((data) => ((self.raw += data), screen.write(data)));
  self.ended = new Promise((resolve) => child.onExit(({ exitCode }) => (running.delete(child), resolve(exitCode))));
  self.isRunning = () => running.has(child);
  self.text = () => {
    const { active } = screen.buffer;
    return Array.from({ length: active.length }, (_, row) => active.getLine(row).translateToString(true)).join('\n');
  };
  self.shows = (pattern) =>
    until(
      () => `${pattern} in:\n${self.text()}`,
      () => pattern.exec(self.text()),
    );
  return self;
}

export function closeTerminals() {
  for (const child of running) child.kill('SIGKILL');
}
