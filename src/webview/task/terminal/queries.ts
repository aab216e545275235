import type { IFunctionIdentifier, IParser } from '@xterm/xterm';

/** Device attributes, status and cursor reports, mode reports and the terminal's version. */
const CSI_QUERIES: readonly IFunctionIdentifier[] = [
  { final: 'c' },
  { prefix: '>', final: 'c' },
  { final: 'n' },
  { prefix: '?', final: 'n' },
  { intermediates: '$', final: 'p' },
  { prefix: '?', intermediates: '$', final: 'p' },
  { prefix: '>', final: 'q' },
];

/** The palette, and the foreground, background and cursor colours. */
const COLOUR_COMMANDS = [4, 10, 11, 12];

/** The keeper's terminal answers a program's queries. A second answer from here would arrive as typing. */
export function ignoreQueries(parser: IParser): void {
  for (const query of CSI_QUERIES) parser.registerCsiHandler(query, () => true);
  for (const command of COLOUR_COMMANDS) parser.registerOscHandler(command, (data) => data.includes('?'));
  parser.registerDcsHandler({ intermediates: '$', final: 'q' }, () => true);
}

/** xterm.js also sends one of these by itself, whenever a program asks to be told of focus. */
export const isFocusReport = (data: string): boolean => data === '\x1b[I' || data === '\x1b[O';
