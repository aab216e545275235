import type { Known, Signal } from './cli';

/** A prompt that a person types can reach the transcript this long before a busy machine shows work. */
const TITLE_LAG_MS = 5000;

/** The latest turn in a transcript. */
export interface RecordedTurn {
  readonly id: string;
  readonly atMs: number;
  prompt?: string;
  /** Its message or its complaint. */
  outcome?: { readonly atMs: number; readonly signal: Signal };
}

/** What it has to say of the turn that the detector is in. A transcript may still be on the turn before that. */
export function turnSignals(turn: RecordedTurn | undefined, { submittedAtMs, turnAtMs = Infinity }: Known): Signal[] {
  if (!turn || turn.atMs < (submittedAtMs ?? 0)) return [];
  const { id, prompt, atMs, outcome } = turn;
  const began = prompt !== undefined && atMs >= (submittedAtMs ?? turnAtMs - TITLE_LAG_MS);
  return [
    ...(began ? [{ type: 'turn-began', id, prompt } as const] : []),
    ...(outcome && outcome.atMs >= (submittedAtMs ?? turnAtMs) ? [outcome.signal] : []),
  ];
}
