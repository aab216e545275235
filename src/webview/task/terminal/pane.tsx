import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { oneLine } from '../../../base/text';
import type { Exit } from '../../../core/session/exit';
import type { SessionView } from '../../../core/session/session';
import { Button, Icon } from '../../common/components';
import type { TerminalLook } from '../../messages/pages';
import { editor } from '../editor';
import { FindBar } from './find-bar';
import { SessionTerminal } from './session-terminal';

interface PaneProps {
  readonly session?: SessionView;
  readonly look: TerminalLook;
  /** Why there is no session yet. */
  readonly waiting?: string;
  /** The start of the toolbar. */
  readonly children: ComponentChildren;
}

const causes: Readonly<Record<Exit['cause'], string>> = {
  exited: 'Exited',
  ended: 'Ended',
  deadline: 'Ended at its time limit',
  silence: 'Ended after a long silence',
  lost: 'Lost with its keeper',
};

const describe = ({ cause, code, signal }: Exit): string =>
  cause === 'exited' ? `Exited ${signal ? `on signal ${signal}` : `with code ${code ?? 0}`}` : causes[cause];

export function TerminalPane({ session, look, waiting, children }: PaneProps) {
  const mount = useRef<HTMLDivElement>(null);
  const [terminal, setTerminal] = useState<SessionTerminal>();
  // A count, so that asking again puts the caret back in a bar that is already open.
  const [finding, setFinding] = useState(0);
  const find = () => setFinding((times) => times + 1);
  const live = session?.endedAtMs === undefined;

  useLayoutEffect(() => {
    if (!session || !mount.current) return undefined;
    const shown = new SessionTerminal(mount.current, { session: session.id, live, look, onFind: find });
    setTerminal(shown);
    setFinding(0);
    return () => shown.dispose();
  }, [session?.id, JSON.stringify(look)]);

  if (!session) {
    return (
      <section class="empty" aria-label="Terminal">
        <Icon name="terminal" />
        <p>Nothing has run yet. {waiting && oneLine(waiting, 300)}</p>
      </section>
    );
  }

  return (
    <section class="terminal-pane" aria-label="Terminal">
      <div class="toolbar">
        {children}
        <span class={`liveness ${live ? 'green' : 'grey'}`}>{session.exit ? describe(session.exit) : 'Live'}</span>
        <Button label="Find" icon="search" look="tool" onClick={find} />
        <Button
          label="Open in Terminal"
          icon="terminal"
          look="tool"
          onClick={() => editor.post({ type: 'act', action: 'terminal' })}
        />
      </div>
      {finding > 0 && terminal && <FindBar terminal={terminal} asked={finding} onClose={() => setFinding(0)} />}
      <div class="screen">
        <div ref={mount} />
      </div>
    </section>
  );
}
