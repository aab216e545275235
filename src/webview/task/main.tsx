import '../common/base.css';
import '@xterm/xterm/css/xterm.css';
import './task.css';
import './timeline.css';
import { render } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { Problem } from '../common/components';
import type { TaskPicture, TerminalLook } from '../messages/pages';
import { editor } from './editor';
import { FollowUp, Questions } from './follow-up';
import { Header } from './header';
import { Meters } from './meters';
import { Attempts, SessionPicker, shownSession } from './sessions';
import { Split } from './split';
import { TerminalPane } from './terminal/pane';
import { Timeline } from './timeline';

function TaskPage() {
  const [picture, setPicture] = useState<TaskPicture>();
  const [look, setLook] = useState<TerminalLook>();
  const [picked, setPicked] = useState(editor.state.session);
  const [problem, setProblem] = useState<string>();

  function pick(session: string | undefined): void {
    editor.remember({ session });
    setPicked(session);
  }

  useLayoutEffect(() => {
    const stop = editor.listen((message) => {
      if (message.type === 'picture') setPicture(message);
      if (message.type === 'look') setLook(message.look);
      if (message.type === 'select') pick(message.session);
      if (message.type === 'problem') setProblem(message.text);
    });
    editor.ready();
    return stop;
  }, []);

  const alert = problem && <Problem text={problem} onDismiss={() => setProblem(undefined)} />;
  if (!picture || !look) return <main aria-busy={!problem}>{alert}</main>;

  const { task } = picture;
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
          <Timeline key={attempt} picture={picture} attempt={attempt} onPick={choose} />
          <Questions questions={picture.questions} />
          <FollowUp task={task} />
        </section>
      </Split>
    </main>
  );
}

render(<TaskPage />, document.body.appendChild(document.createElement('div')));
