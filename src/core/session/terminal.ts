import type { AcpEvent } from './acp';
import type { Exit } from './exit';

export interface Size {
  readonly cols: number;
  readonly rows: number;
}

/** What a keeper numbers and writes down, so that an engine that was away can catch up. Numbers rise, with gaps. */
export type JournalEntry = { readonly seq: number; readonly atMs: number } & JournalEvent;

export type JournalEvent =
  | { readonly type: 'hook'; readonly channel: string; readonly body: unknown; readonly held: boolean }
  /** The held hook with number `hook` was answered, or its caller went away. */
  | { readonly type: 'hook-closed'; readonly hook: number; readonly answered: boolean }
  | { readonly type: 'title'; readonly title: string }
  /** OSC 9 or OSC 777. */
  | { readonly type: 'notification'; readonly text: string }
  /** Automatic input with this id was written. */
  | { readonly type: 'input'; readonly id: string }
  | { readonly type: 'acp'; readonly event: AcpEvent }
  | { readonly type: 'exit'; readonly exit: Exit };

/** The rendered screen. */
export interface Screen {
  readonly atMs: number;
  readonly cols: number;
  /** The visible rows, without trailing blanks. */
  readonly lines: readonly string[];
  /** The same rows with dim cells blanked, which tells a placeholder from typed text. */
  readonly brightLines: readonly string[];
  readonly cursor: { readonly row: number; readonly col: number; readonly visible: boolean };
  readonly bracketedPaste: boolean;
  readonly outputAtMs: number;
  /** When a viewer last sent keys. Focus and mouse reports do not count. */
  readonly userInputAtMs?: number;
}
