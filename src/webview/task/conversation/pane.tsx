import { Fragment, type ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { oneLine } from '../../../base/text';
import { dayOf, formatDay } from '../../../base/time';
import type { ConversationEntry } from '../../../core/conversation/view';
import { Button, Icon } from '../../common/components';
import { editor } from '../editor';
import { Entry } from './entry';
import { KnownFiles } from './prose';
import { entriesWith, mark } from './search';
import { useWindow } from './window';

interface PaneProps {
  /** Oldest first. There are none until they have been read. */
  readonly all: readonly ConversationEntry[] | undefined;
  /** A new object asks to go to the start of this attempt. */
  readonly wanted?: { readonly attempt: number };
  readonly onPick: (session: string) => void;
  /** The end of the toolbar. */
  readonly children: ComponentChildren;
}

/** What sets an entry apart from the one before it, if anything does. */
function breakBefore(entry: ConversationEntry, before: ConversationEntry | undefined): string {
  if (!before) return '';
  const attempt = entry.attempt > before.attempt && `Attempt ${entry.attempt}`;
  return [attempt, dayOf(entry.atMs) !== dayOf(before.atMs) && formatDay(entry.atMs)].filter(Boolean).join(' · ');
}

export function Conversation({ all, wanted, onPick, children }: PaneProps) {
  const [evidence, setEvidence] = useState(editor.state.evidence ?? false);
  const [search, setSearch] = useState(editor.state.search ?? '');
  /** A new object brings its match into sight again. */
  const [found, setFound] = useState<{ id?: string }>({});
  const input = useRef<HTMLInputElement>(null);
  const entries = useMemo(() => all?.filter((entry) => evidence || !entry.evidence) ?? [], [all, evidence]);
  const matches = useMemo(() => entriesWith(search, entries), [search, entries]);
  const view = useWindow(entries);
  const at = matches.findIndex(({ id }) => id === found.id);
  const asking = useMemo(() => entries.find(({ question }) => question?.state === 'open'), [entries]);

  function show(match: ConversationEntry | undefined): void {
    setFound({ id: match?.id });
    if (match) view.goTo(match.id);
  }

  /** Stays at the match in hand if it still fits. Otherwise it takes the next from what is in sight, or else the last. */
  function find(text: string): void {
    editor.remember({ search: text });
    setSearch(text);
    const now = new Set(entriesWith(text, entries));
    const from = found.id ?? view.topId();
    const onwards = entries.slice(
      Math.max(
        0,
        entries.findIndex(({ id }) => id === from),
      ),
    );
    show(onwards.find((entry) => now.has(entry)) ?? [...now].at(-1));
  }

  const step = (by: 1 | -1) => (at < 0 ? find(search) : show(matches.at((at + by) % matches.length)));

  const shown = useRef(found);
  useLayoutEffect(() => {
    const pane = view.pane.current;
    const range = pane && mark(pane, search, new Set(matches.map(({ id }) => id)));
    if (shown.current === found) return;
    shown.current = found;
    const row = pane?.querySelector('[aria-current]');
    if (!pane || !range || !row) return;
    // The match may lie far down a long output.
    const depth = range.getBoundingClientRect().top - row.getBoundingClientRect().top;
    if (depth > pane.clientHeight / 2) view.goTo(found.id, pane.clientHeight / 2 - depth);
  });

  useLayoutEffect(() => {
    const first = wanted && entries.find(({ attempt }) => attempt === wanted.attempt);
    if (first) view.goTo(first.id);
  }, [wanted]);

  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      if (event.key.toLowerCase() !== 'f' || !(event.ctrlKey || event.metaKey) || event.shiftKey || event.altKey)
        return;
      event.preventDefault();
      event.stopPropagation();
      input.current?.focus();
      input.current?.select();
    }
    document.addEventListener('keydown', onKeyDown);
    return () => document.removeEventListener('keydown', onKeyDown);
  }, []);

  // Whoever has just said something wants to see what comes of it, unless they are in the middle of a search.
  useLayoutEffect(
    () =>
      editor.listen((message) => {
        const isTaken = (message.type === 'sent' || message.type === 'settled') && !message.problem;
        if (isTaken && !editor.state.search) view.goTo(undefined);
      }),
    [],
  );

  function onSearchKey({ key, shiftKey, isComposing }: KeyboardEvent): void {
    if (key === 'Enter' && !isComposing) step(shiftKey ? -1 : 1);
    if (key !== 'Escape') return;
    find('');
    view.pane.current?.focus();
  }

  function onPaneKey(event: KeyboardEvent): void {
    if (event.target !== event.currentTarget || (event.key !== 'Home' && event.key !== 'End')) return;
    event.preventDefault();
    view.goTo(event.key === 'Home' ? entries[0]?.id : undefined);
  }

  function toggleEvidence(): void {
    editor.remember({ evidence: !evidence });
    setEvidence(!evidence);
  }

  const tally = matches.length === 0 ? 'No results' : `${at < 0 ? '?' : at + 1} of ${matches.length}`;
  const none = matches.length === 0;
  return (
    <>
      <div class="conversation-tools">
        <div role="search">
          <input
            ref={input}
            aria-label="Search the conversation"
            placeholder="Search the conversation"
            value={search}
            onInput={({ currentTarget }) => find(currentTarget.value)}
            onKeyDown={onSearchKey}
          />
          <span role="status">{search.trim() && tally}</span>
          {search && (
            <Button label="Previous Match" icon="arrow-up" look="tool" disabled={none} onClick={() => step(-1)} />
          )}
          {search && (
            <Button label="Next Match" icon="arrow-down" look="tool" disabled={none} onClick={() => step(1)} />
          )}
        </div>
        <Button label="Go to the Start" icon="fold-up" look="tool" onClick={() => view.goTo(entries[0]?.id)} />
        <Button
          label="Show the Detector's Evidence"
          icon="pulse"
          look="tool"
          pressed={evidence}
          onClick={toggleEvidence}
        />
        {children}
      </div>
      <div class="scroller">
        <div
          ref={view.pane}
          class="conversation"
          role="region"
          aria-label="Conversation"
          aria-busy={!all}
          tabIndex={0}
          onScroll={view.onScroll}
          onKeyDown={onPaneKey}
          onClickCapture={({ target }) => target instanceof HTMLElement && target.ariaExpanded && view.stay()}
        >
          <ol>
            <KnownFiles>
              {entries.slice(view.start, view.end).map((entry, index) => {
                const words = breakBefore(entry, entries[view.start + index - 1]);
                return (
                  <Fragment key={entry.id}>
                    {words && <li class="break">{words}</li>}
                    <Entry entry={entry} found={entry.id === found.id} onPick={onPick} />
                  </Fragment>
                );
              })}
            </KnownFiles>
          </ol>
          {all?.length === 0 && <p class="empty">Nothing has happened yet.</p>}
        </div>
        {!view.isFollowing && (
          <Button label="Go to the Latest" icon="arrow-down" onClick={() => view.goTo(undefined)} />
        )}
      </div>
      {asking && (!view.isFollowing || asking !== entries.at(-1)) && (
        <div class="asking yellow" role="status">
          <Icon name="question" />
          <p>{oneLine(asking.text, 240)}</p>
          <Button label="Answer" look="primary" onClick={() => view.goTo(asking.id)} />
        </div>
      )}
    </>
  );
}
