import type { ISearchResultChangeEvent } from '@xterm/addon-search';
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { oneLine } from '../../../base/text';
import type { Exit } from '../../../core/session/exit';
import type { SessionView } from '../../../core/session/session';
import { Button, Icon } from '../../common/components';
import type { TerminalLook } from '../../messages/pages';
import { editor } from '../editor';
import { SessionTerminal } from './session-terminal';
import { matchColours } from './theme';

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

interface FindProps {
  readonly terminal: SessionTerminal;
  /** Changes each time that the user asks to find. */
  readonly asked: number;
  readonly onClose: () => void;
}

function tally({ resultIndex, resultCount }: ISearchResultChangeEvent): string {
  return resultCount === 0 ? 'No results' : `${resultIndex < 0 ? '?' : resultIndex + 1} of ${resultCount}`;
}

function FindBar({ terminal, asked, onClose }: FindProps) {
  const input = useRef<HTMLInputElement>(null);
  const [results, setResults] = useState<ISearchResultChangeEvent>();
  const { search } = terminal;

  useLayoutEffect(() => {
    input.current?.focus();
    input.current?.select();
  }, [asked]);

  useLayoutEffect(() => {
    const listener = search.onDidChangeResults(setResults);
    return () => listener.dispose();
  }, [search]);

  function find(direction: 'findNext' | 'findPrevious', incremental = false): void {
    search[direction](input.current?.value ?? '', { incremental, decorations: matchColours() });
  }

  function close(): void {
    search.clearDecorations();
    terminal.focus();
    onClose();
  }

  function onKeyDown({ key, shiftKey }: KeyboardEvent): void {
    if (key === 'Enter') find(shiftKey ? 'findPrevious' : 'findNext');
    if (key === 'Escape') close();
  }

  return (
    <div class="find" role="search">
      <input
        ref={input}
        aria-label="Find in the terminal"
        placeholder="Find"
        onInput={() => find('findNext', true)}
        onKeyDown={onKeyDown}
      />
      <span role="status">{results && input.current?.value && tally(results)}</span>
      <Button label="Previous Match" icon="arrow-up" look="tool" onClick={() => find('findPrevious')} />
      <Button label="Next Match" icon="arrow-down" look="tool" onClick={() => find('findNext')} />
      <Button label="Close Find" icon="close" look="tool" onClick={close} />
    </div>
  );
}
