import type { IBufferLine, ILink, ILinkHandler, ILinkProvider, Terminal } from '@xterm/xterm';
import { pathsIn } from '../../messages/paths';
import { editor } from '../editor';

/** As in VS Code's own terminal, a plain click selects and a link needs Ctrl or Cmd. */
const meant = ({ ctrlKey, metaKey }: MouseEvent): boolean => ctrlKey || metaKey;

/** For links that a program marks itself. The editor asks before it opens an unknown site. */
export const markedLinks: ILinkHandler = {
  activate: (event, url) => meant(event) && editor.post({ type: 'browse', url }),
};

/** A row's text, and the column of each of its characters, since some are two columns wide. */
function read(row: IBufferLine): { text: string; columns: number[] } {
  let text = '';
  const columns: number[] = [];
  for (let x = 0; x < row.length; x++) {
    const cell = row.getCell(x);
    if (cell?.getWidth()) text += cell.getChars() || ' ';
    while (columns.length < text.length) columns.push(x + 1);
  }
  return { text, columns };
}

export const fileLinks = (terminal: Terminal): ILinkProvider => ({
  provideLinks(y, provide) {
    const row = terminal.buffer.active.getLine(y - 1);
    if (!row) return provide(undefined);
    const { text, columns } = read(row);
    provide(
      pathsIn(text).map(({ start, end, path, line }): ILink => ({
        text: path,
        range: { start: { x: columns[start] ?? 1, y }, end: { x: columns[end - 1] ?? 1, y } },
        activate: (event) => meant(event) && editor.post({ type: 'open', path, line }),
      })),
    );
  },
});
