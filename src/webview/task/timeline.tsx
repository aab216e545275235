import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { head } from '../../base/text';
import { formatClock, formatMoment } from '../../base/time';
import type { TimelineEntry } from '../../core/task/timeline';
import { Button, Icon } from '../common/components';
import type { TaskContent } from '../messages/pages';
import { editor } from './editor';
import { Files, Linked, Markdown } from './prose';

interface Look {
  readonly label: string;
  readonly icon: string;
  readonly tone: string;
  /** Its detail is someone's words, which are shown in place of its one line. */
  readonly speech?: 'markdown' | 'plain';
}

const looks: Readonly<Record<TimelineEntry['kind'], Look>> = {
  prompt: { label: 'Prompt', icon: 'account', tone: 'blue', speech: 'plain' },
  message: { label: 'Agent', icon: 'robot', tone: 'green', speech: 'markdown' },
  plan: { label: 'Plan', icon: 'checklist', tone: 'purple', speech: 'markdown' },
  tool: { label: 'Tool', icon: 'tools', tone: 'grey' },
  question: { label: 'Question', icon: 'question', tone: 'yellow' },
  answer: { label: 'Answer', icon: 'reply', tone: 'blue' },
  step: { label: 'Step', icon: 'debug-step-over', tone: 'grey' },
  check: { label: 'Check', icon: 'beaker', tone: 'purple' },
  cycle: { label: 'Cycle', icon: 'sync', tone: 'purple' },
  decision: { label: 'Decision', icon: 'milestone', tone: 'purple' },
  warning: { label: 'Warning', icon: 'warning', tone: 'yellow' },
  state: { label: 'State', icon: 'circle-small-filled', tone: 'grey' },
  activity: { label: 'Activity', icon: 'pulse', tone: 'red' },
};

/** The rest are routine, and the entries around them tell the same story better. */
const notableActivities: readonly TimelineEntry['lane'][] = ['retrying', 'limit', 'error', 'background'];

/** About eight lines of the pane. */
const SPEECH_PREVIEW = 420;

function Entry({ entry, onPick }: { entry: TimelineEntry; onPick: (session: string) => void }) {
  const [whole, setWhole] = useState(false);
  const { kind, text, detail, session, atMs } = entry;
  const { label, icon, tone, speech } = looks[kind];
  const words = whole ? (detail ?? text) : head(detail ?? text, SPEECH_PREVIEW);
  const more = speech ? (detail ?? text).length > SPEECH_PREVIEW : Boolean(detail) && detail !== text;
  const hasLog = session !== undefined && (kind === 'check' || kind === 'step');
  return (
    <li class={`entry ${kind} ${tone}`}>
      <span class="mark" role="img" aria-label={label} title={label}>
        <Icon name={icon} />
      </span>
      <div class={speech ? 'speech' : 'line'}>
        {speech === 'markdown' ? <Markdown text={words} /> : <Linked text={speech ? words : text} />}
        {more && (
          <button type="button" class="link more" aria-expanded={whole} onClick={() => setWhole(!whole)}>
            {whole ? 'Less' : speech ? 'More' : 'Details'}
          </button>
        )}
        {hasLog && (
          <button type="button" class="link more" onClick={() => onPick(session)}>
            Log
          </button>
        )}
        {whole && !speech && (
          <pre>
            <Linked text={words} />
          </pre>
        )}
      </div>
      <time dateTime={new Date(atMs).toISOString()} title={formatMoment(atMs)}>
        {formatClock(atMs)}
      </time>
    </li>
  );
}

interface TimelineProps {
  readonly content: TaskContent;
  readonly attempt: number;
  readonly onPick: (session: string) => void;
}

export function Timeline({ content: { timeline, earlier, files }, attempt, onPick }: TimelineProps) {
  const pane = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => (pane.current ? followEnd(pane.current) : undefined), []);
  const known = useMemo(() => new Set(files), [files]);
  const entries = timeline
    .filter((entry) => Math.max(1, entry.attempt) === Math.max(1, attempt))
    .filter(({ kind, lane }) => kind !== 'activity' || notableActivities.includes(lane));

  return (
    <div ref={pane} class="timeline" role="region" aria-label="Timeline" tabIndex={0}>
      {earlier && <Button label="Show Earlier" icon="fold-up" onClick={() => editor.post({ type: 'earlier' })} />}
      <Files.Provider value={known}>
        <ol>
          {entries.map((entry) => (
            <Entry key={entry.id ?? `${entry.atMs} ${entry.kind} ${entry.text}`} entry={entry} onPick={onPick} />
          ))}
        </ol>
      </Files.Provider>
    </div>
  );
}

/** Within this distance of the end, the reader is taken to be following along. */
const SLACK_PX = 24;

/** Keeps a pane at the end of its list as either changes size, unless the reader has gone back or opened something. */
function followEnd(pane: HTMLElement): () => void {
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
