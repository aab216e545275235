const kinds = ['prompt', 'clear', 'init', 'compact', 'aside'] as const;

/** An `aside` is typed on the agent layer's own account, such as the reason for a refusal. It is never `taken`. */
export type InputKind = (typeof kinds)[number];

const stages = ['text', 'submit', 'interrupt', 'key'] as const;

/** What one write to the terminal was for. The keeper journals only its id, so the id has to say it all. */
export interface Write {
  readonly stage: (typeof stages)[number];
  readonly kind: InputKind;
  readonly id: string;
}

export const writeId = ({ stage, kind, id }: Write): string => `${stage}:${kind}:${id}`;

export function parseWriteId(text: string): Write | undefined {
  const [first, second, ...rest] = text.split(':');
  const stage = stages.find((name) => name === first);
  const kind = kinds.find((name) => name === second);
  return stage && kind && { stage, kind, id: rest.join(':') };
}
