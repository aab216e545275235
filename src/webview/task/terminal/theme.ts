import type { ISearchOptions } from '@xterm/addon-search';
import type { ITheme } from '@xterm/xterm';

const ANSI = ['Black', 'Red', 'Green', 'Yellow', 'Blue', 'Magenta', 'Cyan', 'White'];

/** The first of these theme colours that the theme defines. */
function colour(...ids: string[]): string | undefined {
  const style = getComputedStyle(document.documentElement);
  return ids.map((id) => style.getPropertyValue(`--vscode-${id}`).trim()).find(Boolean);
}

/** xterm.js computes with its colours, so it needs their values and cannot take CSS variables. */
export function terminalTheme(): ITheme {
  const palette = ANSI.flatMap((name): [string, string | undefined][] => [
    [name.toLowerCase(), colour(`terminal-ansi${name}`)],
    [`bright${name}`, colour(`terminal-ansiBright${name}`)],
  ]);
  return {
    ...Object.fromEntries(palette),
    background: colour('terminal-background', 'panel-background', 'editor-background'),
    foreground: colour('terminal-foreground', 'foreground'),
    cursor: colour('terminalCursor-foreground', 'terminal-foreground'),
    cursorAccent: colour('terminalCursor-background', 'panel-background'),
    selectionBackground: colour('terminal-selectionBackground'),
    selectionForeground: colour('terminal-selectionForeground'),
    scrollbarSliderBackground: colour('scrollbarSlider-background'),
    scrollbarSliderHoverBackground: colour('scrollbarSlider-hoverBackground'),
  };
}

export function matchColours(): ISearchOptions['decorations'] {
  const match = colour('charts-yellow');
  const current = colour('focusBorder');
  return {
    matchBorder: match,
    matchOverviewRuler: match ?? 'transparent',
    activeMatchBorder: current,
    activeMatchColorOverviewRuler: current ?? 'transparent',
  };
}
