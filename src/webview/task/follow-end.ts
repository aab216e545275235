/** Within this distance of the end, the reader is taken to be following along. */
const SLACK_PX = 24;

/** Keeps a pane at the end of its list as either changes size, unless the reader has gone back or opened something. */
export function followEnd(pane: HTMLElement): () => void {
  let following = true;
  let lastTop = 0;
  const sizes = new ResizeObserver(() => following && pane.scrollTo({ top: pane.scrollHeight }));
  sizes.observe(pane);
  if (pane.lastElementChild) sizes.observe(pane.lastElementChild);

  pane.onscroll = () => {
    const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < SLACK_PX;
    following = atEnd || (following && pane.scrollTop >= lastTop);
    lastTop = pane.scrollTop;
  };
  pane.onclick = ({ target }) => {
    if (target instanceof HTMLElement && target.hasAttribute('aria-expanded')) following = false;
  };
  return () => sizes.disconnect();
}
