import { useEffect, useState } from 'preact/hooks';
import { oneLine } from '../../base/text';
import type { QuestionView } from '../../core/question/question';
import { allows } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import { Button, Icon } from '../common/components';
import { editor } from './editor';

export function Questions({ questions }: { questions: readonly QuestionView[] }) {
  const [first, ...rest] = questions;
  if (!first) return null;
  return (
    <div class="asking yellow" role="status">
      <Icon name="question" />
      <p>
        {oneLine(first.text, 240)} {rest.length > 0 && <span class="muted">and {rest.length} more</span>}
      </p>
      <Button label="Answer" look="primary" onClick={() => editor.post({ type: 'act', action: 'answer' })} />
    </div>
  );
}

export function FollowUp({ task }: { task: TaskView }) {
  const [draft, setDraft] = useState(editor.state.draft ?? '');
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();

  function write(text: string): void {
    editor.remember({ draft: text });
    setDraft(text);
  }

  // The draft goes only once the engine has it, so that a refusal loses nothing.
  useEffect(
    () =>
      editor.listen((message) => {
        if (message.type !== 'sent') return;
        setSending(false);
        setProblem(message.problem);
        if (!message.problem) write('');
      }),
    [],
  );

  const sendable = !sending && draft.trim() !== '';
  function send(): void {
    if (!sendable) return;
    setSending(true);
    editor.post({ type: 'send', text: draft });
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  }

  if (!allows(task, 'sendFollowUp') && !draft) return null;
  return (
    <div class="follow-up">
      {problem && <p role="alert">{problem}</p>}
      <textarea
        aria-label="Follow-up"
        placeholder={
          task.state === 'running' ? 'Follow up, as soon as the agent is idle' : 'Tell the agent what to do next'
        }
        value={draft}
        readOnly={sending}
        onInput={({ currentTarget }) => write(currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <Button label="Send (Enter)" icon="send" look="tool" disabled={!sendable} onClick={send} />
    </div>
  );
}
