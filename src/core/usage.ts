export interface Usage {
  readonly inputTokens: number;
  readonly outputTokens: number;
  /** Absent when nothing says what the tokens cost. */
  readonly costUsd?: number;
  /** `reported` by the CLI; the API `equivalent` of a subscription's use; or `priced` from the user's own table. */
  readonly costBasis?: 'reported' | 'equivalent' | 'priced';
  /** The model that the CLI last named. */
  readonly model?: string;
}

export const noUsage: Usage = { inputTokens: 0, outputTokens: 0 };
