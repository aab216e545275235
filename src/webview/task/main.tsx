import '../common/base.css';
import '@xterm/xterm/css/xterm.css';
import './task.css';
import './timeline.css';
import { render, type ComponentChildren } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { Problem } from '../common/components';
import type { TaskContent, TerminalLook } from '../messages/pages';
import { editor } from './editor';
import { FollowUp, Questions } from './follow-up';
import { Header } from './header';
import { Attempts, Meters, SessionPicker, shownSession } from './sessions';
import { TerminalPane } from './terminal/pane';
import { Timeline } from './timeline';

const SIDE_PERCENT = { least: 15, usual: 34, most: 70, step: 2 };

/** Two panes side by side, with a divider that a pointer or the arrow keys can move. */
function Split({ children: [main, side] }: { children: [ComponentChildren, ComponentChildren] }) {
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

function TaskPage() {
  const [content, setContent] = useState<TaskContent>();
  const [look, setLook] = useState<TerminalLook>();
  const [picked, setPicked] = useState(editor.state.session);
  const [problem, setProblem] = useState<string>();

  function pick(session: string | undefined): void {
    editor.remember({ session });
    setPicked(session);
  }

  useLayoutEffect(() => {
    const stop = editor.listen((message) => {
      if (message.type === 'content') setContent(message);
      if (message.type === 'look') setLook(message.look);
      if (message.type === 'select') pick(message.session);
      if (message.type === 'problem') setProblem(message.text);
    });
    editor.ready();
    return stop;
  }, []);

  const alert = problem && <Problem text={problem} onDismiss={() => setProblem(undefined)} />;
  if (!content || !look) return <main aria-busy={!problem}>{alert}</main>;

  const { task } = content;
  const followed = shownSession(task);
  const session = shownSession(task, picked);
  const attempt = session && session !== followed ? session.attempt : task.attempts;
  // Picking the session at work means "follow the task", so that the panel moves on with it.
  const choose = (id: string) => pick(id === followed?.id ? undefined : id);

  return (
    <main class="task">
      <Header task={task} />
      {alert}
      <Split>
        <TerminalPane session={session} look={look} waiting={task.detail}>
          <SessionPicker task={task} shown={session} onPick={choose} />
        </TerminalPane>
        <section class="side" aria-label="Progress">
          <Meters task={task} session={session} />
          <Attempts task={task} shown={attempt} onPick={choose} />
          <Timeline key={attempt} content={content} attempt={attempt} onPick={choose} />
          <Questions questions={content.questions} />
          <FollowUp task={task} />
        </section>
      </Split>
    </main>
  );
}

render(<TaskPage />, document.body.appendChild(document.createElement('div')));
