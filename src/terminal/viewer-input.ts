/* eslint-disable no-control-regex -- escape sequences are the subject */

/** A terminal's answers: attributes, cursor position, status, modes, window size, keyboard, settings and colours. */
const AUTOMATIC_REPLY =
  /\x1b\[(?:[?>=][\d;]*c|\??\d+;\d+(?:;\d+)?R|\??[\d;]+n|\??[\d;]+\$y|[\d;]+t|\?\d+u)|\x1b[P\]][^\x07\x1b]*(?:\x07|\x1b\\)/g;
const FOCUS_OR_MOUSE = /\x1b\[(?:[IO]|<\d+;\d+;\d+[Mm]|M[^]{3})/g;

/**
 * Sorts out what a viewer's terminal sends. Its answers to queries are dropped, because the keeper has answered
 * already. Focus and mouse reports go through, but are not a person typing.
 */
export function viewerInput(sent: string): { readonly data: string; readonly typed: boolean } {
  const data = sent.replace(AUTOMATIC_REPLY, '');
  return { data, typed: data.replace(FOCUS_OR_MOUSE, '') !== '' };
}
