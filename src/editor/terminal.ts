import * as vscode from 'vscode';
import type { Api, Subscription } from '../api/api';
import { messageOf } from '../base/errors';
import { oneLine } from '../base/text';
import type { Frame, SessionView } from '../core/session/session';

const RESET = '\x1bc';

const open = new Map<string, vscode.Terminal>();

/** Attaches VS Code's own terminal to a session. Closing the terminal leaves the session running. */
export function openTerminal(api: Api, session: SessionView, title: string): void {
  const terminal =
    open.get(session.id) ??
    vscode.window.createTerminal({
      name: oneLine(`${session.name ?? session.label}: ${title}`, 60),
      iconPath: new vscode.ThemeIcon(session.kind === 'agent' ? 'hubot' : 'terminal'),
      isTransient: true,
      pty: attach(api, session.id),
    });
  open.set(session.id, terminal);
  terminal.show();
}

function attach(api: Api, session: string): vscode.Pseudoterminal {
  const output = new vscode.EventEmitter<string>();
  const closed = new vscode.EventEmitter<void>();
  let view: Subscription | undefined;
  let hasEnded = false;
  let lastRefusal = '';

  const say = (text: string) => output.fire(`\r\n\x1b[0;2m${oneLine(text, 400)}\x1b[0m\r\n`);

  function draw(frame: Frame): void {
    if (frame.type === 'snapshot') output.fire(RESET + frame.data);
    else if (frame.type === 'output') output.fire(frame.data);
    else if (frame.type === 'end') {
      hasEnded = true;
      say(`The session ended${frame.exit.code ? ` with exit code ${frame.exit.code}` : ''}. Press Enter to close.`);
    }
  }

  function resize({ columns, rows }: vscode.TerminalDimensions): Promise<unknown> {
    // A session that has ended keeps its size, which is no fault.
    return api.resize({ session, cols: columns, rows }).catch(() => undefined);
  }

  function refuse(error: unknown): void {
    if (messageOf(error) !== lastRefusal) say((lastRefusal = messageOf(error)));
  }

  function close(): void {
    view?.dispose();
    open.delete(session);
  }

  return {
    onDidWrite: output.event,
    onDidClose: closed.event,
    open(dimensions) {
      if (dimensions) void resize(dimensions);
      view = api.view(session, draw);
    },
    setDimensions: (dimensions) => void resize(dimensions),
    handleInput(data) {
      if (!hasEnded) api.type({ session, data }).catch(refuse);
      else if (data === '\r') {
        close();
        closed.fire();
      }
    },
    close,
  };
}
