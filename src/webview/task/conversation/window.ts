import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ConversationEntry } from '../../../core/conversation/view';
import { editor } from '../editor';

/** Only this many entries are in the page, which is several screens of the shortest. The rest come in steps. */
const SIZE = 200;
const STEP = 50;
const NEAR_PX = 600;
/** Within this distance of the end, the reader is taken to be following along. */
const SLACK_PX = 24;
/** Where an entry that is gone to lands, below the top of the pane. */
const LANDING_PX = 40;

/** An entry, and how far below the top of the pane it stays while others come and go. */
interface Pin {
  readonly id: string;
  readonly offset: number;
}

const rowsOf = (pane: HTMLElement) => [...pane.querySelectorAll<HTMLElement>('.entry')];
const offsetOf = (row: Element, pane: Element) => row.getBoundingClientRect().top - pane.getBoundingClientRect().top;

function topOf(pane: HTMLElement): Pin | undefined {
  const row = rowsOf(pane).find((each) => offsetOf(each, pane) + each.offsetHeight > 0);
  return row && { id: row.dataset.id ?? '', offset: offsetOf(row, pane) };
}

/** The part of a long list that is drawn. It follows the end, until the reader goes back or opens something. */
export function useWindow(entries: readonly ConversationEntry[]) {
  const pane = useRef<HTMLDivElement>(null);
  const { reading } = editor.state;
  const pin = useRef<Pin | undefined>(reading === undefined ? undefined : { id: reading, offset: 0 });
  /** The entry that the window is built around. There is none while it follows the end. */
  const [centre, setCentre] = useState(reading);
  const lastTop = useRef(0);
  const lastIndex = useRef(Infinity);

  const found = centre === undefined ? -1 : entries.findIndex(({ id }) => id === centre);
  // The entry may have been replaced or hidden, or have yet to arrive.
  lastIndex.current = centre === undefined ? Infinity : found < 0 ? lastIndex.current : found;
  const start = Math.max(0, Math.min(entries.length - SIZE, lastIndex.current - 2 * STEP));
  const end = Math.min(entries.length, start + SIZE);

  function place(): void {
    const element = pane.current;
    if (!element) return;
    const held = pin.current;
    const row = held && rowsOf(element).find(({ dataset }) => dataset.id === held.id);
    if (!held) element.scrollTop = element.scrollHeight;
    else if (row) element.scrollTop += offsetOf(row, element) - held.offset;
    lastTop.current = element.scrollTop;
  }

  function hold(to: Pin | undefined, around = to?.id): void {
    pin.current = to;
    if (editor.state.reading !== to?.id) editor.remember({ reading: to?.id });
    setCentre(around);
  }

  function onScroll(): void {
    const element = pane.current;
    if (!element || element.scrollTop === lastTop.current) return;
    const { scrollTop, scrollHeight, clientHeight } = element;
    const isUp = scrollTop < lastTop.current;
    const below = scrollHeight - scrollTop - clientHeight;
    lastTop.current = scrollTop;
    if (end === entries.length && below < (isUp ? 1 : SLACK_PX)) return hold(undefined);
    if (!pin.current && !isUp) return;
    const top = topOf(element);
    const needsMore = isUp ? scrollTop < NEAR_PX && start > 0 : below < NEAR_PX && end < entries.length;
    hold(top, needsMore ? top?.id : (centre ?? top?.id));
  }

  // A scroll is told of only with the next frame, and a drawing before that must not undo it.
  if (pane.current && pane.current.scrollTop !== lastTop.current) onScroll();
  useLayoutEffect(place);
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(() => pane.current?.scrollTop === lastTop.current && place());
    for (const element of [pane.current, pane.current?.firstElementChild]) if (element) sizes.observe(element);
    return () => sizes.disconnect();
  }, []);

  return {
    pane,
    start,
    end,
    isFollowing: centre === undefined,
    onScroll,
    /** Keeps what is in sight where it is. */
    stay: () => pane.current && hold(topOf(pane.current), centre ?? topOf(pane.current)?.id),
    topId: () => (pane.current ? topOf(pane.current)?.id : undefined),
    /** To an entry, or with none to the end. */
    goTo(id: string | undefined, offset = LANDING_PX): void {
      hold(id === undefined ? undefined : { id, offset });
      place();
    },
  };
}
