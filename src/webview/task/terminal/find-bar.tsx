import type { ISearchResultChangeEvent } from '@xterm/addon-search';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button } from '../../common/components';
import type { SessionTerminal } from './session-terminal';
import { matchColours } from './theme';

interface FindProps {
  readonly terminal: SessionTerminal;
  /** Changes each time that the user asks to find. */
  readonly asked: number;
  readonly onClose: () => void;
}

function tally({ resultIndex, resultCount }: ISearchResultChangeEvent): string {
  return resultCount === 0 ? 'No results' : `${resultIndex < 0 ? '?' : resultIndex + 1} of ${resultCount}`;
}

export function FindBar({ terminal, asked, onClose }: FindProps) {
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
