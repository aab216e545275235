import { Component, type ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { count, head } from '../../../base/text';
import { formatClock, formatMoment } from '../../../base/time';
import type { Edit, Todo } from '../../../core/conversation/entries';
import type { ConversationEntry } from '../../../core/conversation/view';
import { Icon } from '../../common/components';
import { Link, Linked, Markdown } from './prose';
import { Answering } from './question';

type Kind = ConversationEntry['kind'];

const looks: Readonly<Record<Kind, { label: string; icon: string; tone: string }>> = {
  prompt: { label: 'Prompt', icon: 'account', tone: 'blue' },
  reply: { label: 'Agent', icon: 'robot', tone: 'green' },
  thought: { label: 'Thinking', icon: 'lightbulb', tone: 'grey' },
  notice: { label: 'Notice', icon: 'info', tone: 'yellow' },
  plan: { label: 'Plan', icon: 'checklist', tone: 'purple' },
  todos: { label: 'To-do list', icon: 'tasklist', tone: 'purple' },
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

function lookOf({ kind, status, edits, evidence, agent, question }: ConversationEntry) {
  if (status === 'running') return { label: 'Tool, running', icon: 'loading codicon-modifier-spin', tone: 'blue' };
  if (status === 'failed') return { label: 'Tool, failed', icon: 'error', tone: 'red' };
  if (edits?.length) return { label: 'Edit', icon: 'edit', tone: 'grey' };
  const isQuiet = evidence ?? (kind === 'question' && question?.state !== 'open');
  return { ...looks[kind], ...(isQuiet && { tone: 'grey' }), ...(kind === 'reply' && agent && { label: agent }) };
}

/** How much is shown before More. A reply is there to be read, and a prompt is mostly known to its reader. */
const PREVIEW_CHARS: Partial<Record<Kind, number>> = { prompt: 600, thought: 160, reply: 6000, plan: 6000 };
const DIFF_PREVIEW_LINES = 12;

interface Folding {
  readonly whole: boolean;
  readonly toggle: () => void;
}

const Fold = ({ whole, toggle, children }: Folding & { children: ComponentChildren }) => (
  <button type="button" class="link more" aria-expanded={whole} onClick={toggle}>
    {whole ? 'Less' : children}
  </button>
);

function Words({ kind, text, ...folding }: Folding & { kind: Kind; text: string }) {
  const preview = head(text, PREVIEW_CHARS[kind] ?? Infinity);
  const words = folding.whole ? text : preview;
  return (
    <>
      {kind === 'prompt' ? <Linked text={words} /> : <Markdown text={words} />}
      {preview !== text && <Fold {...folding}>More</Fold>}
    </>
  );
}

const lineKinds: Readonly<Record<string, string>> = { '+': 'plus', '-': 'minus', '@': 'hunk' };

const DiffLines = ({ lines }: { lines: readonly string[] }) => (
  <pre class="lines">
    {lines.map((line, index) => (
      <span key={index} class={lineKinds[line.charAt(0)]}>
        {line.startsWith('@@') ? '⋯' : line}
        {'\n'}
      </span>
    ))}
  </pre>
);

function Diff({ edit: { path, diff, line }, ...folding }: Folding & { edit: Edit }) {
  const lines = diff.split('\n').filter((each, index) => index > 0 || !each.startsWith('@@'));
  const amount = (mark: string) => lines.filter((each) => each.startsWith(mark)).length;
  const isLong = lines.length > DIFF_PREVIEW_LINES + 1;
  return (
    <div class="edit">
      <p>
        <Link to={{ type: 'open', path, line }}>{path}</Link> <span class="added">+{amount('+')}</span>{' '}
        <span class="removed">−{amount('-')}</span>
      </p>
      {diff && <DiffLines lines={isLong && !folding.whole ? lines.slice(0, DIFF_PREVIEW_LINES) : lines} />}
      {isLong && <Fold {...folding}>{count(lines.length - DIFF_PREVIEW_LINES, 'more line')}</Fold>}
    </div>
  );
}

const todoLooks = {
  pending: { icon: 'circle-large', label: 'To do' },
  in_progress: { icon: 'arrow-circle-right', label: 'In progress' },
  completed: { icon: 'pass-filled', label: 'Done' },
};

const Todos = ({ todos }: { todos: readonly Todo[] }) => (
  <ul class="todo-list">
    {todos.map(({ text, status }, index) => (
      <li key={index} class={status}>
        <span role="img" aria-label={todoLooks[status].label}>
          <Icon name={todoLooks[status].icon} />
        </span>
        <span>{text}</span>
      </li>
    ))}
  </ul>
);

const Block = ({ text }: { text: string }) => (
  <pre>
    <Linked text={text.trimEnd()} />
  </pre>
);

function Asked({ entry, ...folding }: Folding & { entry: ConversationEntry }) {
  const { kind, text, detail, question } = entry;
  const format = question?.format ?? 'markdown';
  // What is about to be allowed is never folded.
  const shown = { ...folding, whole: folding.whole || question?.state === 'open' };
  const lines = detail?.split('\n') ?? [];
  const isLong = format !== 'markdown' && question?.state !== 'open' && lines.length > DIFF_PREVIEW_LINES + 1;
  const visible = isLong && !shown.whole ? lines.slice(0, DIFF_PREVIEW_LINES) : lines;
  const isInParts = question?.state === 'open' && question.parts.length > 1;
  return (
    <div class="speech">
      {!isInParts && (
        <p class="asks">
          <Linked text={text} />
        </p>
      )}
      {detail && format === 'markdown' && <Words kind={kind} text={detail} {...shown} />}
      {detail && format === 'diff' && <DiffLines lines={visible} />}
      {detail && (format === 'command' || format === 'text') && <Block text={visible.join('\n')} />}
      {isLong && <Fold {...folding}>{count(lines.length - DIFF_PREVIEW_LINES, 'more line')}</Fold>}
      {question && <Answering question={question} />}
    </div>
  );
}

function Line({ entry, onPick, ...folding }: Folding & Pick<EntryProps, 'entry' | 'onPick'>) {
  const { kind, text, detail, output, session, edits = [], todos } = entry;
  const blocks = [detail, output].filter((each): each is string => Boolean(each?.trim()));
  const isJustEdits = edits.length > 0 && blocks.length === 0 && entry.status === 'done';
  const lines = output?.trim() ? output.trim().split('\n').length : 0;
  return (
    <div class="line">
      {!isJustEdits && (
        <span class="says">
          <Linked text={text} />
        </span>
      )}
      {blocks.length > 0 && <Fold {...folding}>{lines > 0 ? `Output, ${count(lines, 'line')}` : 'Details'}</Fold>}
      {session !== undefined && (kind === 'check' || kind === 'step') && (
        <button type="button" class="link more" onClick={() => onPick(session)}>
          Log
        </button>
      )}
      {folding.whole && blocks.map((block, index) => <Block key={index} text={block} />)}
      {edits.map((edit, index) => (
        <Diff key={index} edit={edit} {...folding} />
      ))}
      {todos && <Todos todos={todos} />}
    </div>
  );
}

interface EntryProps {
  readonly entry: ConversationEntry;
  /** A search has stopped at it, so it is unfolded. */
  readonly found: boolean;
  readonly onPick: (session: string) => void;
}

function EntryRow({ entry, found, onPick }: EntryProps) {
  const [chosen, choose] = useState<{ whole: boolean; found: boolean }>();
  const whole = chosen?.found === found ? chosen.whole : found;
  const folding = { whole, toggle: () => choose({ whole: !whole, found }) };
  const { id, kind, text, atMs, question } = entry;
  const { label, icon, tone } = lookOf(entry);
  const isSpeech = kind === 'prompt' || kind === 'reply' || kind === 'thought';
  return (
    <li class={`entry ${kind} ${tone}`} data-id={id} aria-current={found || undefined}>
      <span class="mark" role="img" aria-label={label} title={label}>
        <Icon name={icon} />
      </span>
      {isSpeech ? (
        <div class="speech">
          <Words kind={kind} text={text} {...folding} />
        </div>
      ) : question || kind === 'plan' ? (
        <Asked entry={entry} {...folding} />
      ) : (
        <Line entry={entry} onPick={onPick} {...folding} />
      )}
      <time dateTime={new Date(atMs).toISOString()} title={formatMoment(atMs)}>
        {formatClock(atMs)}
      </time>
    </li>
  );
}

/** While one entry streams, the others are not drawn again. */
export class Entry extends Component<EntryProps> {
  override shouldComponentUpdate({ entry, found }: EntryProps): boolean {
    return entry !== this.props.entry || found !== this.props.found;
  }

  override render() {
    return <EntryRow {...this.props} onPick={(session) => this.props.onPick(session)} />;
  }
}
