import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { editor } from './editor';

const SIDE_PERCENT = { least: 15, usual: 34, most: 70, step: 2 };

/** Two panes side by side, with a divider that a pointer or the arrow keys can move. */
export function Split({ children: [main, side] }: { children: [ComponentChildren, ComponentChildren] }) {
  const [percent, setPercent] = useState(editor.state.sidePercent ?? SIDE_PERCENT.usual);

  function move(to: number): void {
    const sidePercent = Math.min(SIDE_PERCENT.most, Math.max(SIDE_PERCENT.least, to));
    editor.remember({ sidePercent });
    setPercent(sidePercent);
  }

  return (
    <div class="split" style={{ '--side': `${percent}%` }}>
      {main}
      <div
        class="divider"
        role="separator"
        tabIndex={0}
        aria-label="Width of the timeline"
        aria-orientation="vertical"
        aria-valuenow={Math.round(percent)}
        onPointerDown={({ currentTarget, pointerId }) => currentTarget.setPointerCapture(pointerId)}
        onPointerMove={({ currentTarget, pointerId, clientX }) => {
          if (currentTarget.hasPointerCapture(pointerId)) move(100 - (100 * clientX) / window.innerWidth);
        }}
        onDblClick={() => move(SIDE_PERCENT.usual)}
        onKeyDown={({ key }) => {
          if (key === 'ArrowLeft') move(percent + SIDE_PERCENT.step);
          if (key === 'ArrowRight') move(percent - SIDE_PERCENT.step);
        }}
      />
      {side}
    </div>
  );
}
