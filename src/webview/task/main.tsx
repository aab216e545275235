import '../common/base.css';
import '@xterm/xterm/css/xterm.css';
import './task.css';
import './conversation/conversation.css';
import './conversation/parts.css';
import { render, type ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { ConversationCopy, type ConversationEntry, type WaitingFollowUp } from '../../core/conversation/view';
import type { TaskDetail } from '../../core/task/view';
import { Button, Problem } from '../common/components';
import type { TerminalLook } from '../messages/pages';
import { Conversation } from './conversation/pane';
import { editor } from './editor';
import { FollowUp } from './follow-up';
import { Header } from './header';
import { Attempts, Meters, opensOnTerminal, SessionPicker, shownSession } from './sessions';
import { TerminalPane } from './terminal/pane';

const SIDE_PERCENT = { least: 15, usual: 42, most: 70, step: 2 };

/** Two panes side by side, with a divider that a pointer or the arrow keys can move. The first may be absent. */
function Split({ children: [main, side] }: { children: [ComponentChildren, ComponentChildren] }) {
  const [percent, setPercent] = useState(editor.state.sidePercent ?? SIDE_PERCENT.usual);

  function move(to: number): void {
    const sidePercent = Math.min(SIDE_PERCENT.most, Math.max(SIDE_PERCENT.least, to));
    editor.remember({ sidePercent });
    setPercent(sidePercent);
  }

  return (
    <div class={main ? 'split' : 'split alone'} style={{ '--side': `${percent}%` }}>
      {main}
      <div
        class="divider"
        hidden={!main}
        role="separator"
        tabIndex={0}
        aria-label="Width of the conversation"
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

/** The conversation as the editor has told it so far. */
function useConversation() {
  const [told, setTold] = useState<{ entries: readonly ConversationEntry[]; waiting: readonly WaitingFollowUp[] }>();
  useLayoutEffect(() => {
    const copy = new ConversationCopy();
    let isShown = false;
    return editor.listen((message) => {
      if (message.type !== 'conversation') return;
      copy.take(message.news);
      // After a hand-over it all comes again, and what is being read must not go meanwhile.
      if (message.news.more && (isShown || editor.state.reading !== undefined)) return;
      isShown = true;
      setTold({ entries: copy.entries(), waiting: message.news.waiting });
    });
  }, []);
  return told;
}

function TaskPage() {
  const [task, setTask] = useState<TaskDetail>();
  const [look, setLook] = useState<TerminalLook>();
  const [picked, setPicked] = useState(editor.state.session);
  const [terminalWish, setTerminalWish] = useState(editor.state.terminal);
  const [wanted, setWanted] = useState<{ attempt: number }>();
  const [problem, setProblem] = useState<string>();
  const conversation = useConversation();
  /** Decided once, so that no pane comes or goes under the reader's eyes. */
  const opensWithTerminal = useRef<boolean>(undefined);

  function pick(session: string | undefined): void {
    editor.remember({ session });
    setPicked(session);
  }

  function showTerminal(terminal: boolean): void {
    editor.remember({ terminal });
    setTerminalWish(terminal);
  }

  useLayoutEffect(() => {
    const stop = editor.listen((message) => {
      if (message.type === 'task') setTask(message.task);
      if (message.type === 'look') setLook(message.look);
      if (message.type === 'select') pick(message.session);
      if (message.type === 'select') showTerminal(true);
      if (message.type === 'problem') setProblem(message.text);
    });
    editor.ready();
    return stop;
  }, []);

  const alert = problem && <Problem text={problem} onDismiss={() => setProblem(undefined)} />;
  if (!task || !look) return <main aria-busy={!problem}>{alert}</main>;

  const followed = shownSession(task);
  const session = shownSession(task, picked);
  const attempt = session && session !== followed ? session.attempt : task.attempts;
  // Picking the session at work means "follow the task", so that the panel moves on with it.
  const choose = (id: string | undefined) => pick(id === followed?.id ? undefined : id);
  opensWithTerminal.current ??= opensOnTerminal(task);
  const isScreenless = session?.screenless === true && picked === session.id;
  const hasTerminal = !isScreenless && (terminalWish ?? opensWithTerminal.current ?? task.sessions.length > 0);

  function toggleTerminal(): void {
    if (isScreenless) pick(undefined);
    showTerminal(!hasTerminal);
  }

  function showLog(id: string): void {
    choose(id);
    showTerminal(true);
  }

  function showAttempt(number: number, id: string | undefined): void {
    choose(id);
    setWanted({ attempt: number });
  }

  return (
    <main class="task">
      <Header task={task} />
      {alert}
      <Split>
        {hasTerminal && (
          <TerminalPane session={session} look={look} waiting={task.detail}>
            <SessionPicker task={task} shown={session} onPick={choose} />
          </TerminalPane>
        )}
        <section class="side" aria-label="Progress">
          <Meters task={task} session={session} />
          <Attempts task={task} shown={attempt} onPick={showAttempt} />
          <Conversation all={conversation?.entries} wanted={wanted} onPick={showLog}>
            <Button label="Terminal" icon="terminal" pressed={hasTerminal} onClick={toggleTerminal} />
          </Conversation>
          <FollowUp task={task} waiting={conversation?.waiting ?? []} />
        </section>
      </Split>
    </main>
  );
}

render(<TaskPage />, document.body.appendChild(document.createElement('div')));
