import { useEffect, useRef, useState } from 'preact/hooks';
import { MASK } from '../../base/secrets';
import { head } from '../../base/text';
import type { WaitingFollowUp } from '../../core/conversation/view';
import { allows } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import { Button, Icon } from '../common/components';
import { editor } from './editor';
import { ignoreSecondClick } from './request';

/** The follow-ups that wait their turn, and the box for the next. */
export function FollowUp({ task, waiting }: { task: TaskView; waiting: readonly WaitingFollowUp[] }) {
  const [draft, setDraft] = useState(editor.state.draft ?? '');
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();
  /** By id, the texts of the follow-ups that are being withdrawn. */
  const withdrawing = useRef(new Map<string, string>());

  function write(text: string): void {
    editor.remember({ draft: text });
    setDraft(text);
  }

  // The draft goes only once the engine has it, so that a refusal loses nothing.
  useEffect(
    () =>
      editor.listen((message) => {
        if (message.type === 'settled') withdrawn(message.id, message.problem);
        if (message.type !== 'sent') return;
        setSending(false);
        setProblem(message.problem);
        if (!message.problem) write('');
      }),
    [],
  );

  function withdraw({ id, text }: WaitingFollowUp): void {
    if (withdrawing.current.has(id)) return;
    withdrawing.current.set(id, text);
    editor.post({ type: 'withdraw', id });
  }

  /** It goes back into an empty box, since the usual reason is to say it better. */
  function withdrawn(id: string, refusal: string | undefined): void {
    const text = withdrawing.current.get(id);
    if (text === undefined) return;
    withdrawing.current.delete(id);
    setProblem(refusal);
    if (!refusal && !editor.state.draft && !text.includes(MASK)) write(text);
  }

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

  if (!allows(task, 'sendFollowUp') && !draft && waiting.length === 0) return null;
  return (
    <div class="follow-up">
      {waiting.length > 0 && (
        <ol class="waiting" aria-label="Follow-ups that are waiting" onClickCapture={ignoreSecondClick}>
          {waiting.map((each) => (
            <li key={each.id}>
              <Icon name="watch" />
              <p>
                <span class="muted">Waiting: </span>
                {head(each.text, 400)}
              </p>
              <Button label="Withdraw" subject={head(each.text, 60)} onClick={() => withdraw(each)} />
            </li>
          ))}
        </ol>
      )}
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
