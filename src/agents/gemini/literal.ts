/**
 * Text that Gemini CLI passes on rather than acts on. It runs a leading `/` even after a space, and for `@word` it
 * attaches any file whose name contains the word. A backslash is its only escape, and the model sees it; so an `@`
 * inside a word, as in an address or a version, is left alone.
 */
export const literal = (text: string): string =>
  text.replace(/^\s*\/(?![/*])/, '\\/').replace(/(?<![\\\p{L}\p{N}])@(?=\S)/gu, '\\@');
