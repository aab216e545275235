import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { FromTaskPage } from '../messages/pages';
import { editor } from './editor';

/** Sends one request about a question at a time, and keeps the reason if it is refused. */
export function useRequest(id: string) {
  const [state, setState] = useState<{ busy: boolean; problem?: string }>({ busy: false });
  const isAsked = useRef(false);
  useLayoutEffect(
    () =>
      editor.listen((message) => {
        if (message.type !== 'settled' || message.id !== id) return;
        isAsked.current = false;
        setState({ busy: false, problem: message.problem });
      }),
    [id],
  );
  function ask(message: FromTaskPage): void {
    if (isAsked.current) return;
    isAsked.current = true;
    setState({ busy: true });
    editor.post(message);
  }
  return { ...state, ask };
}

/** By the second click of a double one, the next question or follow-up may have moved under the pointer. */
export function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1) event.stopPropagation();
}
