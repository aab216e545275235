import { useState } from 'preact/hooks';
import { answerWords, type ConversationEntry } from '../../../core/conversation/view';
import { blankSheet, isComplete, withOption, type Sheet } from '../../../core/question/answer-sheet';
import { decides } from '../../../core/question/answers';
import { Button, Icon } from '../../common/components';
import { editor } from '../editor';
import { ignoreSecondClick, useRequest } from '../request';

type Question = NonNullable<ConversationEntry['question']>;

/** A question's answer, or the means to give it. */
export function Answering({ question }: { question: Question }) {
  const answer = answerWords(question);
  if (answer === undefined) return <AnswerForm question={question} />;
  return (
    <p class="answered">
      <span role="img" aria-label="Answer">
        <Icon name="reply" />
      </span>
      <span>{answer}</span>
    </p>
  );
}

function AnswerForm({ question }: { question: Question }) {
  const { id, parts } = question;
  const { answering } = editor.state;
  const [sheet, setSheet] = useState(answering?.id === id ? answering.sheet : blankSheet(parts));
  const { busy, problem, ask } = useRequest(id);
  const isOneClick = parts.length === 1 && !parts[0]?.multiple;
  const isRefusal = decides(question);

  function fill(next: Sheet): void {
    editor.remember({ answering: { id, sheet: next } });
    setSheet(next);
  }

  function choose(part: number, option: number): void {
    const next = withOption(sheet, parts, part, option);
    if (isOneClick) ask({ type: 'answer', id, answer: next });
    else fill(next);
  }

  function write(part: number, text: string): void {
    const labels = parts[part]?.multiple ? (sheet[part]?.labels ?? []) : [];
    fill(sheet.with(part, { labels, text: text || undefined }));
  }

  function submit(): void {
    // As a string it is read like any typed answer, so that "yes" does not refuse with "yes" as the reason.
    if (isComplete(sheet)) ask({ type: 'answer', id, answer: isRefusal ? (sheet[0]?.text ?? '') : sheet });
  }

  return (
    <div class="answering" onClickCapture={ignoreSecondClick}>
      {parts.map(({ text, options, freeText }, part) => (
        <fieldset key={part} disabled={busy} aria-label={text}>
          {parts.length > 1 && <p class="asks">{text}</p>}
          {options.map(({ label, description }, option) => (
            <button
              key={option}
              type="button"
              class="button option"
              aria-pressed={isOneClick ? undefined : sheet[part]?.labels.includes(label)}
              onClick={() => choose(part, option)}
            >
              {label} {description && <small>{description}</small>}
            </button>
          ))}
          {freeText && (
            <input
              aria-label={isRefusal ? 'Your reason for refusing' : 'Your own answer'}
              placeholder={
                isRefusal ? 'Or refuse, and say why' : options.length > 0 ? 'Or your own words' : 'Your answer'
              }
              value={sheet[part]?.text ?? ''}
              onInput={({ currentTarget }) => write(part, currentTarget.value)}
              onKeyDown={({ key, isComposing }) => key === 'Enter' && !isComposing && submit()}
            />
          )}
        </fieldset>
      ))}
      {problem && <p role="alert">{problem}</p>}
      <p class="ends">
        {(!isOneClick || isComplete(sheet)) && (
          <Button label="Send Answer" look="primary" disabled={busy || !isComplete(sheet)} onClick={submit} />
        )}
        <button type="button" class="link" onClick={() => editor.post({ type: 'act', action: 'answer' })}>
          More choices
        </button>
      </p>
    </div>
  );
}
