export type KeyPress = Pick<KeyboardEvent, 'key' | 'ctrlKey' | 'metaKey' | 'altKey' | 'shiftKey'>;

/** Whose key it is. `newline` is Shift+Enter, which a terminal cannot tell from Enter unless it is sent as Alt+Enter. */
export type KeyUse = 'session' | 'editor' | 'newline' | 'find' | 'copy' | 'paste' | 'leave';

/** With Ctrl, these switch editors, open files or show panels, as they do from VS Code's own terminal. */
const EDITOR_KEYS = /^(p|tab|pageup|pagedown|[1-9]|[`,=-])$/;

export function useOf(press: KeyPress, { mac, selection }: { mac: boolean; selection: boolean }): KeyUse {
  const { ctrlKey, metaKey, altKey, shiftKey } = press;
  const key = press.key.toLowerCase();
  if (key === 'f6') return 'leave';
  if (key === 'enter' && shiftKey && !ctrlKey && !metaKey) return 'newline';
  if ((mac ? metaKey : ctrlKey) && !altKey) {
    if (key === 'f' && !shiftKey) return 'find';
    if (key === 'c' && (selection || shiftKey)) return 'copy';
    if (key === 'v') return 'paste';
  }
  if (metaKey || key === 'f1') return 'editor';
  return ctrlKey && (shiftKey || altKey || (!mac && EDITOR_KEYS.test(key))) && /^[\w`,=-]+$/.test(key)
    ? 'editor'
    : 'session';
}
